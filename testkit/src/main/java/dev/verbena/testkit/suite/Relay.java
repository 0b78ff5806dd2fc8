package dev.verbena.testkit.suite;

import java.net.InetSocketAddress;

/** A way to a server, for one connection, on which traffic can be held up without being lost. */
public interface Relay {
    /** Returns what the client connects to. */
    InetSocketAddress address();

    /** Lets about {@code bytes} more pass in one direction, and holds back what follows. */
    void holdAfter(Direction direction, long bytes);

    /** Returns whether traffic has arrived that is being held back. */
    boolean isHolding();

    /** Lets everything pass. {@link #isHolding} turns false once the first held traffic has been sent on. */
    void release();

    /** Which way traffic flows. */
    enum Direction {
        TO_SERVER,
        TO_CLIENT
    }
}
