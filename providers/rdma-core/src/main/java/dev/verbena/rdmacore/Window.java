package dev.verbena.rdmacore;

import dev.verbena.RemoteRegion;
import dev.verbena.rdmacore.Verbs.Mw;
import dev.verbena.rdmacore.Verbs.MwBindInfo;

/** A memory window, and the range that it is to be bound to. Freeing it revokes it. */
final class Window {
    final Handle handle;

    private final NativeDomain domain;
    private final long registration;
    private final long start;
    private final long length;
    private final int rights;

    Window(NativeDomain domain, int type, Handle registration, long start, long length, int rights) throws CallFailed {
        this.domain = domain;
        this.registration = registration.address;
        this.start = start;
        this.length = length;
        this.rights = rights;
        Operations operations = domain.device.operations;
        handle = new Handle(
                Calls.call("ibv_alloc_mw", operations.allocateWindow, domain.handle.address, type)
                        .pointer(),
                window -> Calls.fast(operations.freeWindow, window, 0, 0),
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
        MwBindInfo.MW_ACCESS_FLAGS.set(info, rights);
    }

    NativeGrant asGrant(int key, Runnable revoke) {
        return new NativeGrant(domain, new RemoteRegion(start, length, key), revoke);
    }
}
