package dev.verbena.sdp.jdk;

import dev.verbena.sdp.stream.SocketStream;
import java.io.IOException;
import java.net.InetSocketAddress;
import org.jspecify.annotations.Nullable;

/** The ways that a socket can go once a rule covers its address. Thread-safe. */
public interface Routes {
    /** Returns whether {@link #connect} may block. It then runs on a thread of its own. */
    boolean asksFirst();

    /**
     * Chooses the way to a peer.
     *
     * @param millis the program's limit, or 0
     * @param isBound whether the program has given the socket a local address
     * @return a stream, which may still be connecting, or null for TCP
     */
    @Nullable
    SocketStream connect(InetSocketAddress peer, int millis, boolean isBound) throws IOException;

    /** Listens, and binds the JDK's socket too if TCP is to be served. Returns null if only that is. */
    @Nullable
    MovedPort listen(InetSocketAddress local, int backlog, TcpPort tcp) throws IOException;

    /** Returns whether a {@code Socket} that the program drops is closed once it has been collected, as the JDK's are. */
    default boolean closesDroppedSockets() {
        return false;
    }

    /** Hears why a connection stays on TCP without a call of {@link #connect}. */
    default void onConnectLeft(InetSocketAddress peer, String reason) {}

    /** Hears that no rule covers a listener. */
    default void onListenerLeft(InetSocketAddress local) {}
}
