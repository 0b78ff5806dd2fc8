package dev.verbena.rdmacore;

import dev.verbena.RemoteRegion;
import dev.verbena.rdmacore.ffi.NativeHandle;
import dev.verbena.rdmacore.ffi.VerbsStructs.Mw;
import dev.verbena.rdmacore.ffi.VerbsStructs.MwBindInfo;

/** A memory window, and the range that it is to be bound to. Freeing it revokes it. */
record MemoryWindow(
        NativeDomain domain, NativeHandle handle, long registration, long start, long length, int accessFlags) {
    int key() {
        return Mw.RKEY.get(handle.address);
    }

    /** Returns the key for binding a window of type 2, whose low byte is its owner's to choose. */
    int nextKey() {
        return (key() & ~0xFF) | ((key() + 1) & 0xFF);
    }

    /** Fills in an {@code ibv_mw_bind_info}. */
    void describe(long info) {
        MwBindInfo.MR.set(info, registration);
        MwBindInfo.ADDR.set(info, start);
        MwBindInfo.LENGTH.set(info, length);
        MwBindInfo.MW_ACCESS_FLAGS.set(info, accessFlags);
    }

    NativeGrant asGrant(int key, Runnable revoke) {
        return new NativeGrant(domain, new RemoteRegion(start, length, key), revoke);
    }
}
