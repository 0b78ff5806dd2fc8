package dev.verbena.sdp.jdk;

import dev.verbena.sdp.stream.Options;
import dev.verbena.sdp.stream.Port;
import dev.verbena.sdp.stream.Stack;
import dev.verbena.sdp.stream.Stream;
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
        Rules rules, Source sdp, SelectorProvider channels, Maker<Socket> sockets, Maker<ServerSocket> serverSockets) {
    /** Starts to connect. */
    Stream connect(InetSocketAddress peer, int millis, Socket options) throws IOException {
        return adopt(sdp.stack().connect(peer, millis), options);
    }

    static Stream adopt(Stream stream, Socket options) {
        stream.follow(new Options(options));
        return stream;
    }

    /**
     * Makes a call on the JDK's socket inside one of ours. An interrupt of a virtual thread closes that socket alone, and the JDK closes
     * the outer one only if it sees an {@link InterruptedIOException}.
     */
    static <T> T interruptibly(BooleanSupplier isClosed, Maker<T> call) throws IOException {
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

    Port listen(InetSocketAddress local, int backlog) throws IOException {
        return sdp.stack().listen(local, backlog < 1 ? 50 : backlog);
    }

    /** Opens the device when it is first needed. */
    public interface Source {
        Stack stack() throws IOException;
    }

    /** Makes a socket of the JDK's. */
    public interface Maker<T> {
        T make() throws IOException;
    }
}
