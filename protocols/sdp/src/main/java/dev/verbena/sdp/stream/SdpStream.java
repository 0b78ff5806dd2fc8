package dev.verbena.sdp.stream;

import static java.util.Objects.requireNonNull;

import dev.verbena.Addresses;
import dev.verbena.CompletionQueue;
import dev.verbena.ConnectRequest;
import dev.verbena.Failure;
import dev.verbena.LimitExceededException;
import dev.verbena.PeerInfo;
import dev.verbena.QueuePair;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.common.Log;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetSocketAddress;
import java.net.ProtocolException;
import java.net.SocketException;
import java.net.SocketTimeoutException;
import java.nio.ByteBuffer;
import java.nio.channels.SelectionKey;
import java.time.Duration;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * One connection, from its request to the release of its memory. Thread-safe.
 *
 * <p>{@link #lock} guards the stream and all its parts. The calling thread polls the CQ and posts work requests itself, and the
 * {@link SdpStack}'s event thread does so when no call is under way. A read or a write first takes the lock of its direction, and
 * then this one. A thread that waits releases only this one.
 */
public final class SdpStream implements Selectable {
    /**
     * How long a peer may keep a connect, a Hello or HelloAck, or the last bytes waiting. After a cut of 60 s, TCP's back-off can
     * put off the next retransmission until 125 s.
     */
    static final Duration PEER_TIMEOUT = Duration.ofMinutes(3);

    final ReentrantLock lock = new ReentrantLock();
    final SdpStack stack;

    /** Whether a reader is fetching a SrcAvail's buffer by RDMA Read. */
    boolean isRdmaReading;

    final CompletionNotifier notifier = new CompletionNotifier(this);
    final Teardown teardown = new Teardown(this);

    /** Null until it is established. */
    @Nullable
    SdpProtocol protocol;

    /** Null until a socket has it. */
    volatile @Nullable StreamOptions options;

    private final StreamReader reader = new StreamReader(this);
    private final StreamWriter writer = new StreamWriter(this);
    private final StreamTimers timers;
    private final Duration timeout;
    private Handshake handshake;
    private @Nullable Consumer<SdpStream> onHandshakeDone;

    /** Why the queue pair was disconnected, or null while it is alive. */
    private @Nullable Failure ended;

    /** Starts to connect. A timeout of 0 stands for {@link #PEER_TIMEOUT}. */
    SdpStream(SdpStack stack, InetSocketAddress peer, int millis) throws RdmaException {
        this.stack = stack;
        timers = new StreamTimers(this, stack.clock.getAsLong());
        timeout = millis == 0 ? PEER_TIMEOUT : Duration.ofMillis(millis);
        lock.lock();
        try {
            handshake = new Handshake(stack, this, peer, timeout, false);
            stack.add(this);
        } finally {
            lock.unlock();
        }
    }

    /**
     * Starts to accept, on the event thread. {@code onHandshakeDone} is called on that thread once the stream is established or has
     * failed.
     */
    SdpStream(SdpStack stack, ConnectRequest request, Consumer<SdpStream> onHandshakeDone) throws IOException {
        this.stack = stack;
        this.onHandshakeDone = onHandshakeDone;
        timers = new StreamTimers(this, stack.clock.getAsLong());
        timeout = PEER_TIMEOUT;
        handshake = new Handshake(stack, this, request);
        stack.add(this);
    }

    public boolean hasFailedToConnect() {
        return callLocked(() -> protocol == null && !isQpAlive());
    }

    public InetSocketAddress localAddress() {
        return callLocked(() -> handshake.local);
    }

    public InetSocketAddress peerAddress() {
        return callLocked(() -> handshake.peer);
    }

    public void setOptions(StreamOptions socketOptions) {
        options = socketOptions;
    }

    /** Returns whether it is established, and throws what TCP would if it has failed to be. */
    public boolean finishConnect(WaitMode wait) throws IOException {
        lock.lock();
        try {
            boolean settled = await(() -> protocol != null || ended != null, wait);
            if (protocol != null || (!settled && !wait.blocks())) {
                return settled;
            }
            Failure failure = ended;
            if (failure == null || (failure.reason() == Reason.UNREACHABLE && wait.millis() > 0)) {
                throw new SocketTimeoutException("Connect timed out");
            }
            throw SdpStack.toSocketException(failure);
        } finally {
            lock.unlock();
            ProcessExit.holdIfExiting();
        }
    }

    /** Returns -1 at the end of the stream, and 0 only if it must not wait or there is no room. */
    public int read(ByteBuffer into, WaitMode wait) throws IOException {
        try {
            return reader.read(into, wait);
        } finally {
            ProcessExit.holdIfExiting();
        }
    }

    /** Takes what has arrived, if anything. It neither waits nor fails. */
    public int readBuffered(ByteBuffer into) {
        return callLocked(() -> {
            int count = protocol == null || teardown.isClosed() ? 0 : protocol.receiveBuffer.take(into);
            advance();
            return count;
        });
    }

    /** Writes all, unless it must not wait. */
    public int write(ByteBuffer from, WaitMode wait) throws IOException {
        try {
            int count = writer.write(from, wait);
            if (wait.blocks()) {
                ProcessExit.flushIfExiting(this, wait);
            }
            return count;
        } finally {
            ProcessExit.holdIfExiting();
        }
    }

    /** Notes that a write has failed for a close or an interrupt, from which the program knows that its data may not all arrive. */
    public void onWriteCutShort() {
        runLocked(teardown::onReported);
    }

    public int available() {
        return callLocked(() -> {
            progress();
            SdpProtocol current = protocol;
            if (current == null || teardown.isClosed()) {
                return 0;
            }
            // Whoever asks expects all that was written to show in the end.
            if (!isRdmaReading && isQpAlive()) {
                current.declineSrcAvail();
                advance();
            }
            return current.receiveBuffer.available();
        });
    }

    public void shutdownInput() {
        change(SdpProtocol::discardInput);
    }

    public void shutdownOutput() {
        change(current -> current.sendBuffer.shut(true));
        ProcessExit.flushIfExiting(this, WaitMode.UNINTERRUPTIBLY);
    }

    private void change(Consumer<SdpProtocol> change) {
        runLocked(() -> {
            if (protocol != null && !teardown.isClosed() && !teardown.isOrphan()) {
                runOrFail(() -> change.accept(requireNonNull(protocol)));
                advance();
                notifier.signalAll();
            }
        });
    }

    /**
     * Ends the waits of other threads, and leaves what is unsent to the stack.
     *
     * @param lingerSeconds as the socket option: 0 resets, and more waits that long for the data to arrive
     * @param endsFirst whether the peer gets an end before the reset that unread data causes, as from a plain socket of the JDK's
     * @throws SocketException if it lingers, and the connection breaks before the data has arrived
     */
    public void close(int lingerSeconds, boolean endsFirst) throws SocketException {
        lock.lock();
        try {
            teardown.close(lingerSeconds, endsFirst);
        } finally {
            lock.unlock();
            // Any other close is quick, and may be part of an interrupt or of a selector's work.
            if (lingerSeconds > 0) {
                ProcessExit.holdIfExiting();
            }
        }
        ProcessExit.flushIfExiting(this, WaitMode.UNINTERRUPTIBLY);
    }

    public void reset() {
        runLocked(() -> teardown.close(true, false));
    }

    // All that follows runs under the lock.

    boolean isQpAlive() {
        return ended == null;
    }

    boolean isConnected() {
        return handshake.isConnected();
    }

    boolean isSendBlocked() {
        return protocol != null && protocol.isSendBlocked();
    }

    /** Returns whether no application thread can be relied on to drive this stream. */
    boolean hasNoOwner() {
        return protocol == null || teardown.isClosed() || teardown.isOrphan();
    }

    boolean isEstablished() {
        return protocol != null;
    }

    SdpProtocol protocol() throws SocketException {
        requireOpen();
        return requireNonNull(protocol);
    }

    private void requireOpen() throws SocketException {
        if (teardown.isClosed()) {
            throw new SocketException("Socket closed");
        }
    }

    /** Returns the exception for a call on a stream whose queue pair is disconnected. */
    SocketException broken(String asTcpSays) {
        // Only the end of the process leaves a call to an orphan, and that call never returns.
        if (!teardown.isOrphan()) {
            teardown.onReported();
        }
        return new SocketException(asTcpSays + " (" + cause() + ")");
    }

    String cause() {
        return requireNonNull(ended).message();
    }

    /** Waits until something holds, and throws if the stream is closed first. */
    boolean await(BooleanSupplier condition, WaitMode wait) throws IOException {
        try {
            return wait.until(
                    () -> {
                        requireOpen();
                        return condition.getAsBoolean() || (progress() && condition.getAsBoolean());
                    },
                    notifier::awaitCompletion);
        } finally {
            notifier.arm(false);
        }
    }

    /** Polls the CQ, handles the received messages, and sends what they allow. Always returns true, for use in conditions. */
    boolean progress() {
        if (isQpAlive()) {
            runOrFail(() -> {
                if (handshake.qp.poll() > 0 || protocol == null) {
                    timers.isActive = true;
                    processReceives();
                    advance();
                    notifier.signalAll();
                }
            });
        }
        return true;
    }

    private void processReceives() throws IOException {
        HelloHeader peer = protocol == null ? handshake.advance() : null;
        if (peer != null) {
            SdpProtocol begun = new SdpProtocol(handshake.qp, peer, stack.counters);
            protocol = begun;
            stack.counters.increment(handshake.connects() ? "connections_made" : "connections_accepted");
            // On iWARP, the side that accepts may send only once it has heard from the other.
            if (handshake.connects() && handshake.qp.isIwarp) {
                begun.sendCreditUpdate();
            }
            reportHandshakeDone();
        }
        if (protocol != null) {
            protocol.processReceives();
        }
    }

    /** Sends what can be sent, and ends the connection once it has no more use. */
    void advance() {
        SdpProtocol current = protocol;
        if (current == null || !isQpAlive()) {
            return;
        }
        runOrFail(() -> {
            current.advance(isRdmaReading);
            if (current.haveBothEnded() && current.endedFirst && current.isFlushed() && current.qp.isIdle()) {
                end(new Failure(Reason.DISCONNECTED, "both sides have ended it"));
            } else if (teardown.mustReset(current)) {
                abort("data came that nobody will read");
            }
        });
        notifier.arm(false);
    }

    void runOrFail(Step step) {
        try {
            step.run();
        } catch (ProtocolException e) {
            stack.counters.increment("malformed");
            Log.info("reset the SDP connection with " + Addresses.format(handshake.peer) + ": " + e.getMessage());
            abort(String.valueOf(e.getMessage()));
        } catch (RdmaException e) {
            end(e.failure());
        } catch (LimitExceededException e) {
            end(new Failure(Reason.OUT_OF_RESOURCES, String.valueOf(e.getMessage())));
        } catch (IOException | UncheckedIOException | IllegalStateException e) {
            end(new Failure(Reason.CONNECTION_LOST, String.valueOf(e.getMessage())));
        }
    }

    void abort(String why) {
        SdpProtocol current = protocol;
        if (current != null && isQpAlive()) {
            runOrFail(current::sendAbortConn);
        }
        end(new Failure(Reason.CONNECTION_LOST, why));
    }

    private void end(Failure failure) {
        if (!isQpAlive()) {
            return;
        }
        ended = failure;
        if (protocol != null) {
            protocol.isQpAlive = false;
            stack.counters.add("resets", protocol.haveBothEnded() ? 0 : 1);
            // The side that ended first disconnects when it has the other's end, and need not acknowledge that.
            protocol.delivery.onArrived(0, protocol.haveBothEnded() && failure.reason() == Reason.DISCONNECTED);
        }
        notifier.signalAll();
        handshake.qp.disconnect();
        reportHandshakeDone();
        teardown.releaseIfDone();
    }

    private void reportHandshakeDone() {
        Consumer<SdpStream> callback = onHandshakeDone;
        onHandshakeDone = null;
        if (callback != null) {
            stack.execute(() -> callback.accept(this));
        }
    }

    void release() {
        if (stack.remove(this)) {
            handshake.qp.freeMemory();
        }
    }

    // The event thread calls these.

    void onConnected(PeerInfo info) {
        runLocked(() -> {
            if (isQpAlive()) {
                runOrFail(() -> handshake.onConnected(info));
                progress();
                notifier.arm(false);
            }
        });
    }

    void onEnded(QueuePair queuePair, Failure failure) {
        runLocked(() -> {
            if (isQpAlive() && queuePair.equals(handshake.qp.queuePair)) {
                if (failure.reason() == Reason.REFUSED && handshake.mayFallBack) {
                    runOrFail(this::fallBack);
                } else {
                    progress();
                    end(failure);
                }
            }
        });
    }

    private void fallBack() throws RdmaException {
        SdpQueuePair refused = handshake.qp;
        notifier.disarm();
        handshake = new Handshake(stack, this, handshake.peer, timeout, true);

        refused.disconnect();
        refused.freeMemory();
    }

    void onTick(long now) {
        if (!lock.tryLock()) {
            return;
        }
        try {
            notifier.arm(true);
            if (isQpAlive()) {
                timers.onTick(now);
            }
        } finally {
            lock.unlock();
        }
    }

    CompletionQueue completions() {
        return handshake.qp.completions;
    }

    @Override
    public int readyOperations() {
        return callLocked(() -> {
            SdpProtocol current = protocol;
            if (current == null) {
                return isQpAlive() ? 0 : SelectionKey.OP_CONNECT;
            }
            boolean readable = StreamReader.isReadable(current) || !isQpAlive();
            boolean writable = current.sendBuffer.isShut
                    || !isQpAlive()
                    || StreamWriter.hasRoom(current)
                    || (progress() && StreamWriter.hasRoom(current));
            return SelectionKey.OP_CONNECT
                    | (readable ? SelectionKey.OP_READ : 0)
                    | (writable ? SelectionKey.OP_WRITE : 0);
        });
    }

    @Override
    public void watch(Runnable watcher) {
        notifier.watchers.add(watcher);
        runLocked(() -> notifier.arm(false));
    }

    @Override
    public void unwatch(Runnable watcher) {
        notifier.watchers.remove(watcher);
    }

    void runLocked(Runnable action) {
        lock.lock();
        try {
            action.run();
        } finally {
            lock.unlock();
        }
    }

    <T> T callLocked(Supplier<T> query) {
        lock.lock();
        try {
            return query.get();
        } finally {
            lock.unlock();
        }
    }

    interface Step {
        void run() throws IOException;
    }
}
