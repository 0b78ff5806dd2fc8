package dev.verbena.rdmacore;

import dev.verbena.RemoteRegion;
import dev.verbena.spi.GrantDriver;

/** An rkey, and the action that revokes it. Any thread may read or clear its validity. */
final class NativeGrant implements GrantDriver {
    private final NativeDomain domain;
    private final RemoteRegion remote;
    private final Runnable revoke;
    private volatile boolean valid = true;

    NativeGrant(NativeDomain domain, RemoteRegion remote, Runnable revoke) {
        this.domain = domain;
        this.remote = remote;
        this.revoke = revoke;
        if (remote.length() > 0) {
            domain.grants.put(remote.key(), this);
        }
    }

    @Override
    public RemoteRegion remote() {
        return remote;
    }

    @Override
    public boolean isValid() {
        return valid;
    }

    void onInvalidated() {
        valid = false;
    }

    @Override
    public void close() {
        valid = false;
        domain.grants.remove(remote.key(), this);
        revoke.run();
    }
}
