package dev.verbena;

import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.nio.channels.ByteChannel;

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
