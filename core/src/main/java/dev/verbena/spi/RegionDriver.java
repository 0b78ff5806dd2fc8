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

    /**
     * Returns whether a grant of this length admits its holder's peer alone. It matters only on a device with {@link
     * dev.verbena.Feature#EXCLUSIVE_GRANTS}, and never changes.
     */
    default boolean canRestrict(long length) {
        return true;
    }

    void close();
}
