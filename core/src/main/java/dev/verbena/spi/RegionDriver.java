package dev.verbena.spi;

import dev.verbena.Access;
import dev.verbena.RdmaException;
import dev.verbena.RemoteRegion;
import java.lang.foreign.MemorySegment;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** Registered memory. Thread-safe. */
public interface RegionDriver {
    MemorySegment segment();

    /**
     * Opens a range to remote access.
     *
     * @param holder the only queue pair whose peer may use and invalidate the grant, or null for the whole domain
     */
    GrantDriver share(long offset, long length, Set<Access> access, @Nullable QueuePairDriver holder)
            throws RdmaException;

    /** Opens a range to the whole domain, at an address that has the same offset in a page as the range's own. */
    GrantDriver shareAt(long address, long offset, long length, Set<Access> access) throws RdmaException;

    /**
     * Opens a range under a given address and key. Called only on a device with {@link dev.verbena.Feature#CHOSEN_KEYS}.
     *
     * @throws IllegalArgumentException if an open grant has the key
     */
    default GrantDriver shareAs(RemoteRegion name, long offset, Set<Access> access, @Nullable QueuePairDriver holder)
            throws RdmaException {
        throw new UnsupportedOperationException("chosen keys");
    }

    /**
     * Waits for the transfers that began before {@link WorkRequest#isRevoked} became true to leave the memory. Called only on a device with {@link
     * dev.verbena.Feature#REGION_REVOCATION}.
     */
    default void awaitRevoked() {
        throw new UnsupportedOperationException("revoking a region");
    }

    /**
     * Returns whether a grant of this length admits its holder's peer alone. It matters only on a device with {@link
     * dev.verbena.Feature#EXCLUSIVE_GRANTS}, and never changes.
     */
    default boolean canRestrict(long length) {
        return true;
    }

    /** Says that the core has allocated the memory, in an arena of its own. So no file lies behind it, and no access can fault. */
    default void markAnonymous() {}

    void close();
}
