package dev.verbena.rdmacore;

import dev.verbena.RemoteRegion;
import dev.verbena.rdmacore.ffi.CallFailed;
import dev.verbena.rdmacore.ffi.ContextOps;
import dev.verbena.rdmacore.ffi.Downcalls;
import dev.verbena.rdmacore.ffi.NativeHandle;
import dev.verbena.rdmacore.ffi.VerbsStructs.Mw;
import dev.verbena.rdmacore.ffi.VerbsStructs.MwBindInfo;

/** A memory window, and the range that it is to be bound to. Freeing it revokes it. */
final class MemoryWindow {
    final NativeHandle handle;

    private final NativeDomain domain;
    private final long registration;
    private final long start;
    private final long length;
    private final int accessFlags;

    MemoryWindow(NativeDomain domain, int type, NativeHandle registration, long start, long length, int accessFlags)
            throws CallFailed {
        this.domain = domain;
        this.registration = registration.address;
        this.start = start;
        this.length = length;
        this.accessFlags = accessFlags;
        ContextOps operations = domain.device.operations;
        handle = new NativeHandle(
                Downcalls.call("ibv_alloc_mw", operations.allocateWindow, domain.handle.address, type)
                        .pointer(),
                window -> Downcalls.fast(operations.freeWindow, window, 0, 0),
                registration);
    }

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
