package dev.verbena;

import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** An adapter's port, as it was when its device was listed or opened. Immutable. */
public final class PortInfo {
    private final boolean active;
    private final String state;
    private final int mtu;
    private final List<String> gids;

    /** For providers. */
    public PortInfo(boolean active, String state, int mtu, List<String> gids) {
        this.active = active;
        this.state = state;
        this.mtu = mtu;
        this.gids = List.copyOf(gids);
    }

    /** Returns whether it can carry traffic. */
    public boolean isActive() {
        return active;
    }

    /** Returns the adapter's own word for its state. */
    public String state() {
        return state;
    }

    /** Returns the most payload in one packet. */
    public int mtu() {
        return mtu;
    }

    /** Returns its addresses on the fabric, as text. */
    public List<String> gids() {
        return gids;
    }

    /** Returns whether both have the same state, MTU and addresses. */
    @Override
    public boolean equals(@Nullable Object other) {
        return other instanceof PortInfo that
                && active == that.active
                && state.equals(that.state)
                && mtu == that.mtu
                && gids.equals(that.gids);
    }

    @Override
    public int hashCode() {
        return Objects.hash(active, state, mtu, gids);
    }

    @Override
    public String toString() {
        return state + ", MTU " + mtu + ", " + gids;
    }
}
