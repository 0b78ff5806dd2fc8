package dev.verbena;

import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.SocketException;
import java.nio.ByteBuffer;
import java.nio.channels.ByteChannel;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.nio.channels.SocketChannel;

/**
 * A TCP connection that came to an iWARP port and does not speak iWARP. It blocks, and no longer depends on the device. One
 * thread may read while another writes, and closing it ends the waits of both.
 *
 * @see AcceptorOptions#withPlainStreams
 */
public final class PlainStream implements ByteChannel {
    private final ByteChannel socket;
    private final ByteBuffer firstBytes;
    private final InetSocketAddress localAddress;
    private final InetSocketAddress peerAddress;

    /** Wraps a socket from which some bytes have been read already. */
    public PlainStream(
            ByteChannel socket, byte[] firstBytes, InetSocketAddress localAddress, InetSocketAddress peerAddress) {
        this.socket = socket;
        this.firstBytes = ByteBuffer.wrap(firstBytes.clone());
        this.localAddress = localAddress;
        this.peerAddress = peerAddress;
    }

    public InetSocketAddress localAddress() {
        return localAddress;
    }

    public InetSocketAddress peerAddress() {
        return peerAddress;
    }

    /**
     * Returns whether the peer has reset the connection, though bytes from before that may be left to read. No other thread
     * may be using the stream.
     */
    public boolean isReset() throws IOException {
        if (socket instanceof SocketChannel channel) {
            return hasError(channel);
        }
        try {
            socket.write(ByteBuffer.allocate(0));
            return false;
        } catch (SocketException reset) {
            return true;
        }
    }

    /** The JDK skips an empty write. But a socket that is connected already is ready to connect only if it has an error. */
    private static boolean hasError(SocketChannel channel) throws IOException {
        boolean blocking = channel.isBlocking();
        try (Selector selector = Selector.open()) {
            channel.configureBlocking(false).register(selector, SelectionKey.OP_CONNECT);
            return selector.selectNow() > 0;
        } finally {
            channel.configureBlocking(blocking);
        }
    }

    @Override
    public int read(ByteBuffer into) throws IOException {
        if (!firstBytes.hasRemaining() || !isOpen()) {
            return socket.read(into);
        }
        byte[] bytes = new byte[Math.min(firstBytes.remaining(), into.remaining())];
        firstBytes.get(bytes);
        into.put(bytes);
        return bytes.length;
    }

    @Override
    public int write(ByteBuffer from) throws IOException {
        return socket.write(from);
    }

    @Override
    public boolean isOpen() {
        return socket.isOpen();
    }

    @Override
    public void close() throws IOException {
        socket.close();
    }
}
