package dev.verbena.sdp.jdk;

import dev.verbena.sdp.stream.IoSupplier;
import dev.verbena.sdp.stream.SdpListener;
import dev.verbena.sdp.stream.SdpStack;
import dev.verbena.sdp.stream.SdpStream;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.SocketException;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.nio.channels.spi.AbstractSelector;
import java.nio.channels.spi.SelectorProvider;
import java.util.function.BooleanSupplier;

/**
 * The two ways that a socket can go, and the choice between them. Each of our sockets has one of the JDK's inside, which carries its
 * traffic if that is TCP, and keeps its options either way.
 *
 * @param sdp opens the device when it is first needed
 * @param channels the JDK's own provider
 */
public record Router(
        RoutingRules rules,
        IoSupplier<SdpStack> sdp,
        SelectorProvider channels,
        IoSupplier<Socket> sockets,
        IoSupplier<ServerSocket> serverSockets) {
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
        return isForADevice() ? jdk : new RoutedChannel(provider, this, jdk, null);
    }

    public ServerSocketChannel wrap(SelectorProvider provider, ServerSocketChannel jdk) {
        return isForADevice() ? jdk : new RoutedServerChannel(provider, this, jdk);
    }

    /** Starts to connect. */
    SdpStream connect(InetSocketAddress peer, int millis, Socket options) throws IOException {
        return sdp.make().connect(peer, millis).useOptionsOf(options);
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

    SdpListener listen(InetSocketAddress local, int backlog) throws IOException {
        return sdp.make().listen(local, backlog < 1 ? 50 : backlog);
    }
}
