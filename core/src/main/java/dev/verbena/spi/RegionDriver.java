package dev.verbena.spi;

import dev.verbena.Access;
import dev.verbena.RdmaException;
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
