package dev.verbena.common;

import java.lang.System.Logger.Level;
import java.util.Locale;

/** What a server logs about a peer. Operators filter by these names, which docs/observing.md lists. */
public enum PeerEvent {
    CONNECT(Level.DEBUG),
    DISCOVERY(Level.DEBUG),
    MOUNT(Level.INFO),
    UNMOUNT(Level.INFO),
    LOGIN(Level.INFO),
    LOGOUT(Level.INFO),
    DISCONNECT(Level.INFO),
    /** A local user gets less than was asked for. */
    RESTRICT(Level.INFO),
    REFUSE(Level.WARNING),
    /** The server ends a connection for the peer's fault. */
    DROP(Level.WARNING),
    EXPIRE(Level.WARNING),
    /** A fault of the server's own. */
    FAIL(Level.ERROR);

    final Level level;

    PeerEvent(Level level) {
        this.level = level;
    }

    @Override
    public String toString() {
        return name().toLowerCase(Locale.ROOT);
    }
}
