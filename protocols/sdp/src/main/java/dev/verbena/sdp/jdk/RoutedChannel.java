package dev.verbena.sdp.jdk;

import static java.util.Objects.requireNonNull;

import dev.verbena.common.LockGuard;
import dev.verbena.sdp.stream.IoSupplier;
import dev.verbena.sdp.stream.Selectable;
import dev.verbena.sdp.stream.SocketStream;
import dev.verbena.sdp.stream.WaitMode;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.net.Socket;
import java.net.SocketAddress;
import java.net.SocketException;
import java.net.SocketOption;
import java.nio.ByteBuffer;
import java.nio.channels.AlreadyBoundException;
import java.nio.channels.AsynchronousCloseException;
import java.nio.channels.ClosedChannelException;
import java.nio.channels.ConnectionPendingException;
import java.nio.channels.FileChannel;
import java.nio.channels.NotYetConnectedException;
import java.nio.channels.SelectableChannel;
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
 * A {@link SocketChannel} that reads and writes by TCP or a stream, as its {@link ChannelRoute} has chosen.
 *
 * <p>Thread-safe. As in the JDK, a read holds {@code readLock}, a write holds {@code writeLock}, and a step of connecting holds
 * both.
 */
final class RoutedChannel extends SocketChannel implements RoutableChannel {
    final Router router;
    final SocketChannel tcp;
    final ChannelRoute route;

    private final List<RoutedKey> keys = new CopyOnWriteArrayList<>();
    private final Socket socket;

    // As in the JDK, a call has its direction to itself, however many buffers it takes.
    private final ReentrantLock readLock = new ReentrantLock();
    private final ReentrantLock writeLock = new ReentrantLock();

    // Of a moved channel alone. Each is set before the stream hears of it, so that a call which that ends finds it set.
    volatile boolean inputShut;
    volatile boolean outputShut;

    RoutedChannel(SelectorProvider provider, Router router, SocketChannel tcp) throws SocketException {
        super(provider);
        this.router = router;
        this.tcp = tcp;
        route = new ChannelRoute(this, tcp);
        socket = new ChannelSocket(this);
    }

    /** Makes a new channel that of a connection which a moved port has accepted. */
    RoutedChannel adopt(SocketStream accepted, int port) {
        route.adopt(accepted, port);
        return this;
    }

    @Override
    public SelectableChannel tcp() {
        return tcp;
    }

    @Override
    public @Nullable Selectable moved() {
        return route.moved();
    }

    @Override
    public int filter(int operations) {
        return route.filter(operations);
    }

    @Override
    public List<RoutedKey> keys() {
        return keys;
    }

    void reviewKeys() {
        keys.forEach(RoutedKey::review);
    }

    @Override
    public Socket socket() {
        return socket;
    }

    @Override
    public boolean connect(SocketAddress peer) throws IOException {
        return route.goesByRules(peer) ? route.connect(peer, 0) : onTcp(() -> tcp.connect(peer));
    }

    @Override
    public boolean finishConnect() throws IOException {
        return route.finishConnect();
    }

    /** As in the JDK, a step of connecting has both directions to itself, and closes the channel if it fails. */
    boolean connecting(Call step, int millis) throws IOException {
        try (var _ = LockGuard.lock(readLock);
                var _ = LockGuard.lock(writeLock)) {
            boolean isOver = onStream(step, millis) > 0;
            reviewKeys();
            return isOver;
        } catch (IOException e) {
            close();
            throw e;
        }
    }

    void requireOpen() throws ClosedChannelException {
        if (!isOpen()) {
            throw new ClosedChannelException();
        }
    }

    private SocketStream connectedStream() throws ClosedChannelException {
        requireOpen();
        if (!route.connected) {
            throw new NotYetConnectedException();
        }
        return requireNonNull(route.stream);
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
    private long onStream(Call call, int millis) throws IOException {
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
        if (route.stream == null) {
            return onTcp(() -> tcp.read(into));
        }
        return isBlocking() ? read(into, 0) : readNow(into);
    }

    /** With {@link #writeNow}, it is the path of an event loop. It is kept short, since a program's first seconds run it unoptimised. */
    private int readNow(ByteBuffer into) throws IOException {
        requireNonNull(into);
        readLock.lock();
        try {
            SocketStream current = connectedStream();
            return inputShut ? -1 : current.read(into, WaitMode.NEVER);
        } catch (SocketException e) {
            throw isOpen() ? e : new AsynchronousCloseException();
        } finally {
            readLock.unlock();
        }
    }

    int read(ByteBuffer into, int millis) throws IOException {
        requireNonNull(into);
        return (int) onReadSide(wait -> requireNonNull(route.stream).read(into, wait), millis);
    }

    @Override
    public long read(ByteBuffer[] into, int offset, int length) throws IOException {
        SocketStream current = route.stream;
        if (current == null) {
            return onTcp(() -> tcp.read(into, offset, length));
        }
        Objects.checkFromIndexSize(offset, length, into.length);
        return onReadSide(wait -> current.scatter(Arrays.asList(into).subList(offset, offset + length), wait), 0);
    }

    private long onReadSide(Call read, int millis) throws IOException {
        try (var _ = LockGuard.lock(readLock)) {
            connectedStream();
            return onStream(wait -> inputShut ? -1 : read.make(wait), millis);
        }
    }

    int available() throws ClosedChannelException {
        return connectedStream().available();
    }

    @Override
    public int write(ByteBuffer from) throws IOException {
        if (route.stream == null) {
            return onTcp(() -> tcp.write(from));
        }
        return isBlocking() || outputShut ? (int) writeMoved(List.of(from)) : writeNow(from);
    }

    private int writeNow(ByteBuffer from) throws IOException {
        requireNonNull(from);
        writeLock.lock();
        try {
            return connectedStream().write(from, WaitMode.NEVER);
        } catch (SocketException e) {
            if (!isOpen()) {
                requireNonNull(route.stream).onWriteCutShort();
            }
            throw isOpen() && !outputShut ? e : new AsynchronousCloseException();
        } finally {
            writeLock.unlock();
        }
    }

    @Override
    public long write(ByteBuffer[] from, int offset, int length) throws IOException {
        if (route.stream == null) {
            return onTcp(() -> tcp.write(from, offset, length));
        }
        Objects.checkFromIndexSize(offset, length, from.length);
        return writeMoved(Arrays.asList(from).subList(offset, offset + length));
    }

    /** As on TCP, a write that a close or a shutdown cuts short returns its count, if it has one. */
    private long writeMoved(List<ByteBuffer> from) throws IOException {
        try {
            return onWriteSide(wait -> requireNonNull(route.stream).gather(from, wait, () -> outputShut || !isOpen()));
        } catch (SocketException | ClosedChannelException e) {
            throw outputShut && isOpen() ? new AsynchronousCloseException() : e;
        }
    }

    /** Does {@code file.transferTo(position, count, this)}, for a caller that has checked the arguments. */
    public long transferFrom(FileChannel file, long position, long count) throws IOException {
        return route.stream == null
                ? onTcp(() -> file.transferTo(position, count, tcp))
                : FileTransfer.copy(file, position, count, this);
    }

    /** Writes all or throws, for the socket's stream. */
    int writeFully(ByteBuffer from) throws IOException {
        return (int) onWriteSide(wait -> requireNonNull(route.stream).write(from, wait));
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
            return onStream(unlessShut, 0);
        } catch (AsynchronousCloseException e) {
            requireNonNull(route.stream).onWriteCutShort();
            throw e;
        } finally {
            writeLock.unlock();
        }
    }

    @Override
    public SocketChannel bind(@Nullable SocketAddress local) throws IOException {
        if (moved() != null && isOpen()) {
            throw route.connected ? new AlreadyBoundException() : new ConnectionPendingException();
        }
        tcp.bind(local);
        return this;
    }

    @Override
    public SocketChannel shutdownInput() throws IOException {
        if (route.stream == null) {
            tcp.shutdownInput();
        } else {
            SocketStream current = connectedStream();
            inputShut = true;
            current.shutdownInput();
        }
        return this;
    }

    @Override
    public SocketChannel shutdownOutput() throws IOException {
        if (route.stream == null) {
            tcp.shutdownOutput();
        } else {
            SocketStream current = connectedStream();
            outputShut = true;
            current.shutdownOutput();
        }
        return this;
    }

    @Override
    public boolean isConnected() {
        return moved() == null ? tcp.isConnected() : route.connected && isOpen();
    }

    @Override
    public boolean isConnectionPending() {
        return moved() == null ? tcp.isConnectionPending() : !route.connected && isOpen();
    }

    @Override
    public @Nullable SocketAddress getRemoteAddress() throws IOException {
        requireOpen();
        return route.peer();
    }

    @Override
    public @Nullable SocketAddress getLocalAddress() throws IOException {
        requireOpen();
        return route.local();
    }

    @Override
    public <T> SocketChannel setOption(SocketOption<T> name, T value) throws IOException {
        tcp.setOption(name, value);
        RoutedSocket.onOptionSet(route.stream, tcp.socket());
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
        SocketStream current = route.stream;
        int linger = current == null ? -1 : SocketStream.lingerOf(tcp.socket());
        tcp.close();
        route.cancel();
        if (current != null) {
            current.close(linger > 0 && !isBlocking() ? -1 : linger, false);
        }
    }

    @Override
    public String toString() {
        return route.stream == null
                ? tcp.toString()
                : "SocketChannel[" + (!isOpen() ? "closed" : route.connected ? "connected" : "connecting")
                        + " moved local=" + route.local() + " remote=" + route.peer() + ']';
    }

    interface Call {
        long make(WaitMode wait) throws IOException;
    }
}
