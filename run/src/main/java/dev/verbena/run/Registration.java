package dev.verbena.run;

import dev.verbena.Region;

/**
 * What a memory region covers and allows, until it is registered anew. Immutable.
 *
 * @param iova the address by which requests name its first byte
 * @param access its {@code ibv_access_flags}
 */
record Registration(IbvPd pd, Region region, long iova, int access) {
    /** Returns where a range starts in the region, or -1 if it does not lie inside. */
    long offsetOf(long address, long length) {
        long offset = address - iova;
        return offset >= 0 && length >= 0 && length <= region.length() - offset ? offset : -1;
    }

    boolean allows(int flag) {
        return (access & flag) != 0;
    }
}
