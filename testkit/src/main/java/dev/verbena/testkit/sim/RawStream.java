package dev.verbena.testkit.sim;

import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.nio.channels.ByteChannel;

/**
 * An end of a simulated TCP connection, for a test that plays the peer. It behaves as a non-blocking socket channel: wait
 * with {@link SimulatedWorld#runUntil}. The transfer limit does not apply to it.
 */
public final class RawStream implements ByteChannel {
    private final TcpEndpoint socket;

    RawStream(TcpEndpoint socket) {
        this.socket = socket;
    }

    /** Returns whether connecting has finished, or throws {@link java.net.ConnectException} if the peer refused. */
    public boolean finishConnect() throws IOException {
        return socket.finishConnect();
    }

    @Override
    public int read(ByteBuffer target) throws IOException {
        return socket.read(target);
    }

    @Override
    public int write(ByteBuffer source) throws IOException {
        return socket.write(source);
    }

    /** Returns whether a read would give bytes, the end of the stream or an error. */
    public boolean isReadable() {
        return socket.isReadable();
    }

    /** Returns whether a write would take bytes or give an error. */
    public boolean isWritable() {
        return socket.isWritable();
    }

    /** Sends a FIN. */
    public void shutdownOutput() throws IOException {
        socket.shutdownOutput();
    }

    public InetSocketAddress localAddress() {
        return socket.local;
    }

    /** Closes with a reset. What the peer has not read is lost. */
    public void reset() {
        socket.close(true);
    }

    @Override
    public boolean isOpen() {
        return socket.isOpen();
    }

    /** Closes with a FIN or, as TCP does if there are unread bytes, with a reset. */
    @Override
    public void close() {
        socket.close(false);
    }
}
