package dev.verbena.sdp.jdk;

import dev.verbena.sdp.stream.SdpListener;
import dev.verbena.sdp.stream.SdpStack;
import dev.verbena.sdp.stream.SdpStream;
import dev.verbena.sdp.stream.StreamOptions;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.SocketException;
import java.nio.channels.spi.SelectorProvider;
import java.util.function.BooleanSupplier;

/**
 * The two ways that a socket can go, and the choice between them. Each of our sockets has one of the JDK's inside, which carries its
 * traffic if that is TCP, and keeps its options either way.
 *
 * @param channels the JDK's own provider
 */
public record Router(
        RoutingRules rules,
        Source sdp,
        SelectorProvider channels,
        IoSupplier<Socket> sockets,
        IoSupplier<ServerSocket> serverSockets) {
    /** Starts to connect. */
    SdpStream connect(InetSocketAddress peer, int millis, Socket options) throws IOException {
        return adopt(sdp.stack().connect(peer, millis), options);
    }

    static SdpStream adopt(SdpStream stream, Socket options) {
        stream.setOptions(new StreamOptions(options));
        return stream;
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
        return sdp.stack().listen(local, backlog < 1 ? 50 : backlog);
    }

    /** Opens the device when it is first needed. */
    public interface Source {
        SdpStack stack() throws IOException;
    }

    /** Makes a socket of the JDK's. */
    public interface IoSupplier<T> {
        T make() throws IOException;
    }
}
