package dev.verbena;

import dev.verbena.spi.GrantDriver;

/**
 * Remote access to a range of a {@link Region}, under a key of its own. Thread-safe.
 *
 * <p>Closing revokes it: from then on no peer reads or writes a byte through it, and a peer that tries, or was half-way,
 * loses its connection. It also closes with its region, and with the queue pair that it is for.
 */
public final class Grant extends Resource {
    private final GrantDriver driver;

    private final GrantPolicy policy;
    private final GrantPolicy.Scope scope;

    Grant(GrantDriver driver, ProtectionDomain domain, GrantPolicy.Scope scope, Resource... parents) {
        super(domain.device, parents);
        this.driver = driver;
        this.policy = domain.grants;
        this.scope = scope;
        policy.countGrant(scope, 1);
        // It closes with its region, so only that can leak.
        createdAt = null;
    }

    /** Returns what the peer needs in order to use this. */
    public RemoteRegion remote() {
        return driver.remote();
    }

    /** Returns false once this is closed, or the peer has invalidated it with a Send. */
    public boolean isValid() {
        return !isClosed() && driver.isValid();
    }

    /**
     * Closes this now, from a callback too. It waits for no more than making the grant did. A callback needs it because, after {@link
     * #closeLater}, the peer can still reach the memory for a while.
     */
    public void revoke() {
        closeNow();
    }

    @Override
    boolean closesWith(Resource parent) {
        return true;
    }

    @Override
    void destroy() {
        driver.close();
        policy.countGrant(scope, -1);
    }

    @Override
    public String toString() {
        return "grant of " + remote().length() + " bytes";
    }
}
