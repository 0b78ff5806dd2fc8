package dev.verbena.sdp.jdk;

import dev.verbena.sdp.stream.IoSupplier;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.SocketAddress;
import java.net.SocketException;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.nio.channels.spi.AbstractSelector;
import java.nio.channels.spi.SelectorProvider;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/**
 * The rules, and the ways that they open to a socket. Each of our sockets has one of the JDK's inside, which carries its
 * traffic if that is TCP, and keeps its options either way.
 *
 * @param channels the JDK's own provider
 */
public record Router(
        RoutingRules rules,
        Routes routes,
        SelectorProvider channels,
        IoSupplier<Socket> sockets,
        IoSupplier<ServerSocket> serverSockets) {
    /** The JDK's. */
    private static final int DEFAULT_BACKLOG = 50;

    /** A few frames lie between a caller and its provider. */
    private static final int CALLER_DEPTH = 8;

    /** The software devices may run on NIO themselves, and must get the real thing. */
    private static boolean isForADevice() {
        return StackWalker.getInstance()
                .walk(frames -> frames.limit(CALLER_DEPTH)
                        .anyMatch(frame -> frame.getClassName().startsWith("dev.verbena.soft.")));
    }

    public AbstractSelector openSelector(SelectorProvider provider) throws IOException {
        AbstractSelector jdk = channels.openSelector();
        return isForADevice() ? jdk : new RoutedSelector(provider, jdk);
    }

    public SocketChannel wrap(SelectorProvider provider, SocketChannel jdk) throws IOException {
        return isForADevice() ? jdk : new RoutedChannel(provider, this, jdk);
    }

    public ServerSocketChannel wrap(SelectorProvider provider, ServerSocketChannel jdk) {
        return isForADevice() ? jdk : new RoutedServerChannel(provider, this, jdk);
    }

    /** Returns whether a rule covers a peer that is about to be connected to. */
    boolean admitsConnect(@Nullable SocketAddress peer) {
        // No server has port 0, so the JDK may fail the call in its own words.
        if (peer instanceof InetSocketAddress address && address.getPort() == 0) {
            return false;
        }
        boolean isCovered = rules.coverConnect(peer);
        if (!isCovered && peer instanceof InetSocketAddress address && !address.isUnresolved()) {
            routes.onConnectLeft(address, "no rule covers it");
        }
        return isCovered;
    }

    /**
     * Makes a call on the JDK's socket inside one of ours. An interrupt of a virtual thread closes that socket alone, and the JDK closes
     * the outer one only if it sees an {@link InterruptedIOException}.
     */
    static <T> T interruptibly(BooleanSupplier isClosed, IoSupplier<T> call) throws IOException {
        boolean wasClosed = isClosed.getAsBoolean();
        try {
            return call.make();
        } catch (SocketException e) {
            Thread thread = Thread.currentThread();
            if (!wasClosed && isClosed.getAsBoolean() && thread.isVirtual() && thread.isInterrupted()) {
                throw new InterruptedIOException(e.getMessage());
            }
            throw e;
        }
    }

    /** Listens as the rules say. Returns null if the JDK's socket alone does. */
    @Nullable
    MovedPort listen(InetSocketAddress local, int backlog, TcpPort tcp) throws IOException {
        if (rules.coverBind(local)) {
            return routes.listen(local, backlog < 1 ? DEFAULT_BACKLOG : backlog, tcp);
        }
        routes.onListenerLeft(tcp.bind(local, backlog));
        return null;
    }
}
