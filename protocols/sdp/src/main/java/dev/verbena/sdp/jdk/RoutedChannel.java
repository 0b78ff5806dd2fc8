package dev.verbena.sdp.jdk;

import static java.util.Objects.requireNonNull;

import dev.verbena.sdp.stream.Options;
import dev.verbena.sdp.stream.Stream;
import dev.verbena.sdp.stream.Wait;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.net.SocketAddress;
import java.net.SocketException;
import java.net.SocketOption;
import java.nio.ByteBuffer;
import java.nio.channels.AlreadyBoundException;
import java.nio.channels.AlreadyConnectedException;
import java.nio.channels.AsynchronousCloseException;
import java.nio.channels.ClosedChannelException;
import java.nio.channels.ConnectionPendingException;
import java.nio.channels.NotYetConnectedException;
import java.nio.channels.SelectableChannel;
import java.nio.channels.SelectionKey;
import java.nio.channels.SocketChannel;
import java.nio.channels.spi.SelectorProvider;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.locks.ReentrantLock;
import org.jspecify.annotations.Nullable;

/** A {@link SocketChannel} that picks its route when it connects. */
final class RoutedChannel extends SocketChannel implements Routed {
    final Router router;
    final SocketChannel tcp;

    private final List<RoutedKey> keys = new CopyOnWriteArrayList<>();
    private final Socket socket;

    // As in the JDK, a call has its direction to itself, however many buffers it takes.
    private final ReentrantLock reading = new ReentrantLock();
    private final ReentrantLock writing = new ReentrantLock();

    private volatile @Nullable Stream stream;
    private volatile boolean connected;
    volatile boolean inputShut;
    volatile boolean outputShut;

    RoutedChannel(SelectorProvider provider, Router router, SocketChannel tcp, @Nullable Stream accepted)
            throws SocketException {
        super(provider);
        this.router = router;
        this.tcp = tcp;
        stream = accepted == null ? null : Router.adopt(accepted, tcp.socket());
        connected = accepted != null;
        socket = new ChannelSocket(this);
    }

    @Override
    public SelectableChannel tcp() {
        return tcp;
    }

    @Override
    public @Nullable Stream sdp() {
        return stream;
    }

    @Override
    public int filter(int operations) {
        if (connected) {
            return operations & ~SelectionKey.OP_CONNECT;
        }
        // A failure shows as every operation.
        return requireNonNull(stream).hasFailedToConnect() ? validOps() : operations & SelectionKey.OP_CONNECT;
    }

    @Override
    public List<RoutedKey> keys() {
        return keys;
    }

    @Override
    public Socket socket() {
        return socket;
    }

    @Override
    public boolean connect(SocketAddress peer) throws IOException {
        return connect(peer, 0);
    }

    boolean connect(SocketAddress peer, int millis) throws IOException {
        if (stream == null && !router.rules().coverConnect(peer)) {
            return onTcp(() -> {
                if (millis > 0) {
                    tcp.socket().connect(peer, millis);
                }
                return millis > 0 || tcp.connect(peer);
            });
        }
        synchronized (keys) {
            requireOpen();
            if (isConnected() || isConnectionPending()) {
                throw isConnected() ? new AlreadyConnectedException() : new ConnectionPendingException();
            }
            try {
                stream = router.connect((InetSocketAddress) peer, millis, tcp.socket());
            } catch (IOException e) {
                close();
                throw e;
            }
        }
        if (!isOpen()) {
            requireNonNull(stream).reset();
            throw new AsynchronousCloseException();
        }
        return finishConnect(millis);
    }

    @Override
    public boolean finishConnect() throws IOException {
        return stream == null ? onTcp(tcp::finishConnect) : finishConnect(0);
    }

    private boolean finishConnect(int millis) throws IOException {
        try {
            connected = onSdp(wait -> requireNonNull(stream).finishConnect(wait), millis);
        } catch (IOException e) {
            close();
            throw e;
        }
        keys.forEach(RoutedKey::review);
        return connected;
    }

    private void requireOpen() throws ClosedChannelException {
        if (!isOpen()) {
            throw new ClosedChannelException();
        }
    }

    private Stream connectedStream() throws ClosedChannelException {
        requireOpen();
        if (!connected) {
            throw new NotYetConnectedException();
        }
        return requireNonNull(stream);
    }

    /** The JDK's channel closes itself on an interrupt, and when it fails to connect. */
    <T> T onTcp(Router.Maker<T> call) throws IOException {
        try {
            return call.make();
        } finally {
            if (!tcp.isOpen()) {
                close();
            }
        }
    }

    private <T> T onSdp(Call<T> call, int millis) throws IOException {
        requireOpen();
        boolean blocks = isBlocking();
        boolean completed = false;
        try {
            if (blocks) {
                begin();
            }
            T result = call.make(blocks ? new Wait(true, millis, true) : Wait.NEVER);
            completed = true;
            return result;
        } finally {
            if (blocks || !completed) {
                end(completed);
            }
        }
    }

    @Override
    public int read(ByteBuffer into) throws IOException {
        return stream == null ? onTcp(() -> tcp.read(into)) : read(into, 0);
    }

    int read(ByteBuffer into, int millis) throws IOException {
        Stream current = connectedStream();
        return inputShut ? -1 : holding(reading, () -> onSdp(wait -> current.read(into, wait), millis));
    }

    @Override
    public long read(ByteBuffer[] into, int offset, int length) throws IOException {
        if (stream == null) {
            return onTcp(() -> tcp.read(into, offset, length));
        }
        Objects.checkFromIndexSize(offset, length, into.length);
        return holding(reading, () -> scatter(into, offset, length));
    }

    private long scatter(ByteBuffer[] into, int offset, int length) throws IOException {
        Stream current = connectedStream();
        long total = 0;
        for (int index = offset; index < offset + length && (total == 0 || current.available() > 0); index++) {
            int count = into[index].hasRemaining() ? read(into[index]) : 0;
            total += count;
            if (into[index].hasRemaining()) {
                break;
            }
        }
        return total;
    }

    @Override
    public int write(ByteBuffer from) throws IOException {
        if (stream == null) {
            return onTcp(() -> tcp.write(from));
        }
        Stream current = connectedStream();
        if (outputShut) {
            throw new ClosedChannelException();
        }
        try {
            return holding(writing, () -> onSdp(wait -> current.write(from, wait), 0));
        } catch (SocketException e) {
            throw outputShut ? new AsynchronousCloseException() : e;
        }
    }

    @Override
    public long write(ByteBuffer[] from, int offset, int length) throws IOException {
        if (stream == null) {
            return onTcp(() -> tcp.write(from, offset, length));
        }
        Objects.checkFromIndexSize(offset, length, from.length);
        return holding(writing, () -> gather(from, offset, length));
    }

    private long gather(ByteBuffer[] from, int offset, int length) throws IOException {
        long total = 0;
        for (int index = offset;
                index < offset + length && (index == offset || !from[index - 1].hasRemaining());
                index++) {
            total += write(from[index]);
        }
        return total;
    }

    @Override
    public SocketChannel bind(@Nullable SocketAddress local) throws IOException {
        if (stream != null && isOpen()) {
            throw connected ? new AlreadyBoundException() : new ConnectionPendingException();
        }
        tcp.bind(local);
        return this;
    }

    @Override
    public SocketChannel shutdownInput() throws IOException {
        if (stream == null) {
            tcp.shutdownInput();
        } else {
            connectedStream().shutdownInput();
        }
        inputShut = true;
        return this;
    }

    @Override
    public SocketChannel shutdownOutput() throws IOException {
        if (stream == null) {
            tcp.shutdownOutput();
        } else {
            Stream current = connectedStream();
            outputShut = true;
            current.shutdownOutput();
        }
        outputShut = true;
        return this;
    }

    @Override
    public boolean isConnected() {
        return stream == null ? tcp.isConnected() : connected && isOpen();
    }

    @Override
    public boolean isConnectionPending() {
        return stream == null ? tcp.isConnectionPending() : !connected && isOpen();
    }

    /** Returns the peer, even once the channel is closed. */
    @Nullable
    InetSocketAddress peer() {
        Stream current = stream;
        return current == null ? (InetSocketAddress) tcp.socket().getRemoteSocketAddress() : current.peerAddress();
    }

    @Nullable
    InetSocketAddress local() {
        Stream current = stream;
        return current == null ? (InetSocketAddress) tcp.socket().getLocalSocketAddress() : current.localAddress();
    }

    @Override
    public @Nullable SocketAddress getRemoteAddress() throws IOException {
        requireOpen();
        return peer();
    }

    @Override
    public @Nullable SocketAddress getLocalAddress() throws IOException {
        requireOpen();
        return local();
    }

    @Override
    public <T> SocketChannel setOption(SocketOption<T> name, T value) throws IOException {
        tcp.setOption(name, value);
        return this;
    }

    @Override
    public <T> T getOption(SocketOption<T> name) throws IOException {
        return tcp.getOption(name);
    }

    @Override
    public Set<SocketOption<?>> supportedOptions() {
        return tcp.supportedOptions();
    }

    @Override
    protected void implConfigureBlocking(boolean block) throws IOException {
        holding(
                reading,
                () -> holding(writing, () -> {
                    configureTcp(block);
                    return block;
                }));
    }

    @Override
    protected void implCloseSelectableChannel() throws IOException {
        Stream current = stream;
        int linger = current == null ? -1 : new Options(tcp.socket()).linger();
        tcp.close();
        if (current != null) {
            current.close(linger > 0 && !isBlocking() ? -1 : linger, false);
        }
    }

    private static <T> T holding(ReentrantLock direction, Router.Maker<T> call) throws IOException {
        direction.lock();
        try {
            return call.make();
        } finally {
            direction.unlock();
        }
    }

    @Override
    public String toString() {
        return stream == null
                ? tcp.toString()
                : "SocketChannel[" + (!isOpen() ? "closed" : connected ? "connected" : "connecting") + " by SDP local="
                        + local() + " remote=" + peer() + ']';
    }

    private interface Call<T> {
        T make(Wait wait) throws IOException;
    }
}
