package dev.verbena.sdp.jdk;

import static java.util.Objects.requireNonNull;

import dev.verbena.common.LockGuard;
import dev.verbena.sdp.stream.IoSupplier;
import dev.verbena.sdp.stream.SdpStream;
import dev.verbena.sdp.stream.WaitMode;
import java.io.IOException;
import java.io.InterruptedIOException;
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
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.locks.ReentrantLock;
import org.jspecify.annotations.Nullable;

/**
 * A {@link SocketChannel} that picks its route when it connects.
 *
 * <p>Thread-safe. As in the JDK, a read holds {@code readLock}, a write holds {@code writeLock}, and a step of connecting holds
 * both.
 */
final class RoutedChannel extends SocketChannel implements RoutableChannel {
    final Router router;
    final SocketChannel tcp;

    private final List<RoutedKey> keys = new CopyOnWriteArrayList<>();
    private final Socket socket;

    // As in the JDK, a call has its direction to itself, however many buffers it takes.
    private final ReentrantLock readLock = new ReentrantLock();
    private final ReentrantLock writeLock = new ReentrantLock();

    private volatile @Nullable SdpStream stream;
    private volatile boolean connected;

    // On SDP alone. Each is set before the stream hears of it, so that a call which that ends finds it set.
    volatile boolean inputShut;
    volatile boolean outputShut;

    RoutedChannel(SelectorProvider provider, Router router, SocketChannel tcp, @Nullable SdpStream accepted)
            throws SocketException {
        super(provider);
        this.router = router;
        this.tcp = tcp;
        stream = accepted == null ? null : accepted.useOptionsOf(tcp.socket());
        connected = accepted != null;
        socket = new ChannelSocket(this);
    }

    @Override
    public SelectableChannel tcp() {
        return tcp;
    }

    @Override
    public @Nullable SdpStream sdp() {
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

    boolean goesBySdp(@Nullable SocketAddress peer) {
        return stream != null
                || (!tcp.isConnected()
                        && !tcp.isConnectionPending()
                        && router.rules().coverConnect(peer));
    }

    @Override
    public boolean connect(SocketAddress peer) throws IOException {
        return goesBySdp(peer) ? connectBySdp(peer, 0) : onTcp(() -> tcp.connect(peer));
    }

    boolean connectBySdp(SocketAddress peer, int millis) throws IOException {
        return connecting(
                wait -> {
                    if (stream != null) {
                        throw connected ? new AlreadyConnectedException() : new ConnectionPendingException();
                    }
                    SdpStream started = router.connect((InetSocketAddress) peer, millis, tcp.socket());
                    stream = started;
                    if (!isOpen()) {
                        started.reset();
                    }
                    return started.finishConnect(wait) ? 1 : 0;
                },
                millis);
    }

    @Override
    public boolean finishConnect() throws IOException {
        SdpStream current = stream;
        return current == null
                ? onTcp(tcp::finishConnect)
                : isConnected() || connecting(wait -> current.finishConnect(wait) ? 1 : 0, 0);
    }

    /** As in the JDK, a step of connecting has both directions to itself, and closes the channel if it fails. It counts 1 once connected. */
    private boolean connecting(Call step, int millis) throws IOException {
        try (var _ = LockGuard.lock(readLock);
                var _ = LockGuard.lock(writeLock)) {
            connected = onSdp(step, millis) > 0;
            keys.forEach(RoutedKey::review);
            return connected;
        } catch (IOException e) {
            close();
            throw e;
        }
    }

    private void requireOpen() throws ClosedChannelException {
        if (!isOpen()) {
            throw new ClosedChannelException();
        }
    }

    private SdpStream connectedStream() throws ClosedChannelException {
        requireOpen();
        if (!connected) {
            throw new NotYetConnectedException();
        }
        return requireNonNull(stream);
    }

    /** The JDK's channel closes itself on an interrupt, and when it fails to connect. */
    <T> T onTcp(IoSupplier<T> call) throws IOException {
        try {
            return call.make();
        } finally {
            if (!tcp.isOpen()) {
                close();
            }
        }
    }

    /** Makes a call as one operation of the channel's, which an interrupt or a close ends unless it has moved some bytes. */
    private long onSdp(Call call, int millis) throws IOException {
        requireOpen();
        boolean blocks = isBlocking();
        long count = 0;
        try {
            if (blocks) {
                begin();
                requireOpen();
            }
            count = call.make(blocks ? new WaitMode(true, millis, true) : WaitMode.NEVER);
            return count;
        } catch (InterruptedIOException e) {
            // A wait can see the interrupt status before the interrupting thread has come to this channel.
            begin();
            throw e;
        } catch (SocketException e) {
            if (!blocks && !isOpen()) {
                throw new AsynchronousCloseException();
            }
            throw e;
        } finally {
            if (blocks) {
                end(count > 0);
            }
        }
    }

    @Override
    public int read(ByteBuffer into) throws IOException {
        return stream == null ? onTcp(() -> tcp.read(into)) : read(into, 0);
    }

    int read(ByteBuffer into, int millis) throws IOException {
        requireNonNull(into);
        return (int) onReadSide(wait -> requireNonNull(stream).read(into, wait), millis);
    }

    @Override
    public long read(ByteBuffer[] into, int offset, int length) throws IOException {
        SdpStream current = stream;
        if (current == null) {
            return onTcp(() -> tcp.read(into, offset, length));
        }
        Objects.checkFromIndexSize(offset, length, into.length);
        return onReadSide(wait -> current.scatter(Arrays.asList(into).subList(offset, offset + length), wait), 0);
    }

    private long onReadSide(Call read, int millis) throws IOException {
        try (var _ = LockGuard.lock(readLock)) {
            connectedStream();
            return onSdp(wait -> inputShut ? -1 : read.make(wait), millis);
        }
    }

    int available() throws ClosedChannelException {
        return connectedStream().available();
    }

    @Override
    public int write(ByteBuffer from) throws IOException {
        return stream == null ? onTcp(() -> tcp.write(from)) : (int) writeBySdp(List.of(from));
    }

    @Override
    public long write(ByteBuffer[] from, int offset, int length) throws IOException {
        if (stream == null) {
            return onTcp(() -> tcp.write(from, offset, length));
        }
        Objects.checkFromIndexSize(offset, length, from.length);
        return writeBySdp(Arrays.asList(from).subList(offset, offset + length));
    }

    /** As on TCP, a write that a close or a shutdown cuts short returns its count, if it has one. */
    private long writeBySdp(List<ByteBuffer> from) throws IOException {
        try {
            return onWriteSide(wait -> requireNonNull(stream).gather(from, wait, () -> outputShut || !isOpen()));
        } catch (SocketException | ClosedChannelException e) {
            throw outputShut && isOpen() ? new AsynchronousCloseException() : e;
        }
    }

    /** Writes all or throws, for the socket's stream. */
    int writeFully(ByteBuffer from) throws IOException {
        return (int) onWriteSide(wait -> requireNonNull(stream).write(from, wait));
    }

    private long onWriteSide(Call write) throws IOException {
        writeLock.lock();
        try {
            connectedStream();
            Call unlessShut = wait -> {
                if (outputShut) {
                    throw new ClosedChannelException();
                }
                return write.make(wait);
            };
            return onSdp(unlessShut, 0);
        } catch (AsynchronousCloseException e) {
            requireNonNull(stream).onWriteCutShort();
            throw e;
        } finally {
            writeLock.unlock();
        }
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
            SdpStream current = connectedStream();
            inputShut = true;
            current.shutdownInput();
        }
        return this;
    }

    @Override
    public SocketChannel shutdownOutput() throws IOException {
        if (stream == null) {
            tcp.shutdownOutput();
        } else {
            SdpStream current = connectedStream();
            outputShut = true;
            current.shutdownOutput();
        }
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
        SdpStream current = stream;
        return current == null ? (InetSocketAddress) tcp.socket().getRemoteSocketAddress() : current.peerAddress();
    }

    @Nullable
    InetSocketAddress local() {
        SdpStream current = stream;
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
        RoutedSocket.onOptionSet(stream, tcp.socket());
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
        try (var _ = LockGuard.lock(readLock);
                var _ = LockGuard.lock(writeLock)) {
            configureTcp(block);
        }
    }

    @Override
    protected void implCloseSelectableChannel() throws IOException {
        SdpStream current = stream;
        int linger = current == null ? -1 : SdpStream.lingerOf(tcp.socket());
        tcp.close();
        if (current != null) {
            current.close(linger > 0 && !isBlocking() ? -1 : linger, false);
        }
    }

    @Override
    public String toString() {
        return stream == null
                ? tcp.toString()
                : "SocketChannel[" + (!isOpen() ? "closed" : connected ? "connected" : "connecting") + " by SDP local="
                        + local() + " remote=" + peer() + ']';
    }

    private interface Call {
        long make(WaitMode wait) throws IOException;
    }
}
