package dev.verbena.sdp.shm;

import static java.nio.channels.SelectionKey.OP_CONNECT;
import static java.nio.channels.SelectionKey.OP_READ;
import static java.nio.channels.SelectionKey.OP_WRITE;

import dev.verbena.PollSet;
import dev.verbena.Verbena;
import dev.verbena.sdp.stream.SocketStream;
import dev.verbena.sdp.stream.WaitMode;
import dev.verbena.soft.net.SharedMemory;
import dev.verbena.soft.shm.RingLayout;
import dev.verbena.soft.shm.RingPair;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.ProtocolException;
import java.net.Socket;
import java.net.SocketException;
import java.net.SocketTimeoutException;
import java.nio.ByteBuffer;
import java.nio.channels.CancelledKeyException;
import java.nio.channels.ClosedChannelException;
import java.nio.channels.SelectableChannel;
import java.nio.channels.SelectionKey;
import java.nio.channels.SocketChannel;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/**
 * A socket whose buffers are two rings in shared memory. What is written is with the peer at once, and stays there even if this process ends. Thread-safe.
 *
 * <p>A selector polls the rings and watches the {@link Doorbell} itself, so a sleeping one wakes as it would for TCP. A thread that blocks polls for a
 * moment, and then leaves the doorbell to the {@link DoorbellThread}.
 */
final class RingStream extends SocketStream {
    /** As much as Linux lets a TCP socket buffer. A program that writes a whole request before it reads may need that. */
    static final RingLayout LAYOUT = new RingLayout(4 << 20);

    /** A caller that never waits learns of the peer's death from the doorbell, which it reads this often. */
    private static final long HANG_UP_CHECK_NANOS = 10_000_000;

    private static final Duration LONGEST_POLL = Duration.ofMillis(1);

    private final RingStack stack;
    private final Doorbell doorbell;
    private final RingInput input;
    private final RingOutput output;
    private final InetSocketAddress local;
    private final InetSocketAddress peer;
    private final PollSet readPolling = new PollSet();
    private final PollSet writePolling = new PollSet();
    private final AtomicBoolean closed = new AtomicBoolean();

    /** Keeps the pieces of a blocking write together. */
    private final ReentrantLock writeLock = new ReentrantLock();

    private volatile @Nullable Socket options;
    private volatile boolean isInputShut;
    private long hangUpCheckedAt;

    /** The key of the {@link DoorbellThread}, once a thread has blocked. Guarded by this monitor. */
    private @Nullable SelectionKey blockingKey;

    /** Takes over a connected socket that does not block, and the memory. */
    RingStream(RingStack stack, SocketChannel socket, SharedMemory memory, boolean connects) {
        super(null, new CopyOnWriteArrayList<>());
        this.stack = stack;
        local = (InetSocketAddress) socket.socket().getLocalSocketAddress();
        peer = (InetSocketAddress) socket.socket().getRemoteSocketAddress();
        doorbell = new Doorbell(socket);
        RingPair rings = new RingPair(memory, connects);
        ByteBuffer bytes = memory.segment.asByteBuffer();
        input = new RingInput(rings, bytes, doorbell);
        output = new RingOutput(rings, bytes, doorbell, this::runWatchers);
        hangUpCheckedAt = Verbena.nanoTime();
    }

    @Override
    public InetSocketAddress localAddress() {
        return local;
    }

    @Override
    public InetSocketAddress peerAddress() {
        return peer;
    }

    @Override
    public SocketStream useOptionsOf(Socket keeper) {
        options = keeper;
        return this;
    }

    @Override
    public boolean finishConnect(WaitMode wait) {
        return true;
    }

    @Override
    public boolean hasFailedToConnect() {
        return false;
    }

    @Override
    public int read(ByteBuffer into, WaitMode wait) throws IOException {
        if (into.isReadOnly()) {
            throw new IllegalArgumentException("Read-only buffer");
        }
        int count = readNow(into);
        while (count == 0 && into.hasRemaining() && wait.blocks()) {
            if (!await(OP_READ, this::isReadable, wait)) {
                throw new SocketTimeoutException("Read timed out");
            }
            count = readNow(into);
        }
        return count;
    }

    private int readNow(ByteBuffer into) throws SocketException {
        requireOpen();
        if (isInputShut) {
            return -1;
        }
        int count = readBuffered(into);
        return count > 0 || !into.hasRemaining() ? count : readAtEnd(into);
    }

    /** Returns 0 unless the stream has ended. Its last data may have come since the ring was found empty. */
    private int readAtEnd(ByteBuffer into) throws SocketException {
        checkForHangUp();
        boolean hasHungUp = doorbell.hasHungUp();
        long status = input.peersStatus();
        if (!hasHungUp && !RingStatus.endsInput(status)) {
            return 0;
        }
        int count = readBuffered(into);
        requireOpen();
        if (count == 0 && !RingStatus.isOrderly(status)) {
            throw new SocketException("Connection reset");
        }
        return count > 0 ? count : -1;
    }

    @Override
    protected int readBuffered(ByteBuffer into) {
        try {
            return input.read(into);
        } catch (ProtocolException damaged) {
            onDamaged();
            return 0;
        }
    }

    /** Both ends then find a reset. */
    private void onDamaged() {
        input.close();
        output.addStatus(RingStatus.CLOSED | RingStatus.RESET);
        closeDoorbell();
        onDoorbell();
        stack.counters.increment("malformed");
    }

    @Override
    public int write(ByteBuffer from, WaitMode wait) throws IOException {
        checkForHangUp();
        if (!wait.blocks()) {
            return output.write(from);
        }
        writeLock.lock();
        try {
            int total = output.write(from);
            while (from.hasRemaining()) {
                await(OP_WRITE, output::isWritable, wait);
                total += output.write(from);
            }
            return total;
        } finally {
            writeLock.unlock();
        }
    }

    /** A write that does not block rings once, so that the peer wakes to the whole of a message. */
    @Override
    public long gather(List<ByteBuffer> buffers, WaitMode wait, BooleanSupplier isEndedHere) throws IOException {
        if (wait.blocks()) {
            return super.gather(buffers, wait, isEndedHere);
        }
        checkForHangUp();
        return output.write(buffers);
    }

    private void checkForHangUp() {
        long now = Verbena.nanoTime();
        if (now - hangUpCheckedAt > HANG_UP_CHECK_NANOS) {
            hangUpCheckedAt = now;
            onDoorbell();
        }
    }

    private boolean await(int operation, BooleanSupplier isReady, WaitMode wait) throws IOException {
        PollSet polling = operation == OP_READ ? readPolling : writePolling;
        polling.onWork(1);
        if (polling.poll(isReady, LONGEST_POLL)) {
            return true;
        }
        watchForBlockedThreads();
        polling.beginSleep();
        try {
            return awaitWatchers(
                    () -> {
                        if (!isReady.getAsBoolean()) {
                            requestDoorbell(operation);
                        }
                        return isReady.getAsBoolean();
                    },
                    wait);
        } finally {
            polling.endSleep();
        }
    }

    private synchronized void watchForBlockedThreads() {
        try {
            if (blockingKey == null) {
                blockingKey = DoorbellThread.watch(doorbell.socket, this);
            } else if (blockingKey.interestOpsOr(OP_READ) == 0) {
                blockingKey.selector().wakeup();
            }
        } catch (ClosedChannelException | CancelledKeyException endedMeanwhile) {
            // The stream is ready for everything.
        }
    }

    @Override
    public synchronized SelectableChannel doorbell() {
        try {
            if (blockingKey != null) {
                blockingKey.interestOps(0).selector().wakeup();
            }
        } catch (CancelledKeyException ended) {
            // Nobody watches it.
        }
        return doorbell.socket;
    }

    @Override
    public void requestDoorbell(int operations) {
        output.requestDoorbell((operations & OP_WRITE) != 0);
    }

    @Override
    public boolean onDoorbell() {
        if (doorbell.take()) {
            runWatchers();
        }
        return !doorbell.hasHungUp();
    }

    private boolean isReadable() {
        return input.isReadable() || isInputShut || doorbell.hasHungUp();
    }

    @Override
    public int readyOperations() {
        return readyOperations(OP_READ | OP_WRITE);
    }

    @Override
    public int readyOperations(int interest) {
        return OP_CONNECT
                | ((interest & OP_READ) != 0 && isReadable() ? OP_READ : 0)
                | ((interest & OP_WRITE) != 0 && output.isWritable() ? OP_WRITE : 0);
    }

    /** Nothing that was written is ever lost on its way. */
    @Override
    public void onWriteCutShort() {}

    @Override
    public int available() {
        return isInputShut ? 0 : input.available();
    }

    @Override
    public void shutdownInput() {
        isInputShut = true;
        runWatchers();
    }

    @Override
    public void shutdownOutput() {
        output.addStatus(RingStatus.ENDED);
        runWatchers();
    }

    private void requireOpen() throws SocketException {
        if (closed.get()) {
            throw new SocketException("Socket closed");
        }
    }

    @Override
    public void close(int lingerSeconds, boolean endsFirst) {
        if (closed.getAndSet(true)) {
            return;
        }
        boolean resets = input.close() || lingerSeconds == 0;
        boolean ends = !resets || (endsFirst && lingerSeconds != 0);
        output.close((ends ? RingStatus.ENDED : 0) | (resets ? RingStatus.RESET : 0));
        closeDoorbell();
        stack.onClosed(this, resets);
        runWatchers();
    }

    private synchronized void closeDoorbell() {
        doorbell.close();
        if (blockingKey != null) {
            blockingKey.selector().wakeup();
        }
    }

    @Override
    public void reset() {
        close(0, false);
    }

    void ringPeer() {
        doorbell.ring();
    }

    long bytesSent() {
        return output.bytesWritten();
    }

    long bytesReceived() {
        return input.bytesRead();
    }

    /** Does what the kernel would for a process that ends. Other threads may go on until then. */
    void onProcessExit() {
        Socket keeper = options;
        // A connection that was never accepted has no options.
        if (keeper != null && lingerOf(keeper) != 0 && !input.hasData()) {
            output.addStatus(RingStatus.EXITING);
        }
    }
}
