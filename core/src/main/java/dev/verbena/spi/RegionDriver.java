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

    void close();
}
