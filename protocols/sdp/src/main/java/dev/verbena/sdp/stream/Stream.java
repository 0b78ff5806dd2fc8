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
 * <p>Whoever calls does the work, under one lock.
 */
public final class Stream implements Selectable {
    /**
     * How long a peer may keep a connect, a greeting or the last bytes waiting. After a cut of 60 s, TCP's back-off can put off the next
     * retransmission until 125 s.
     */
    static final Duration SILENCE_LIMIT = Duration.ofMinutes(3);

    final ReentrantLock lock = new ReentrantLock();
    final Stack stack;

    /** Whether a reader is in the middle of an advertisement. */
    boolean isFetching;

    final Vigil vigil = new Vigil(this);
    final Teardown teardown = new Teardown(this);

    /** Null until it is established. */
    @Nullable
    Conversation conversation;

    /** Null until a socket has it. */
    volatile @Nullable Options options;

    private final Reader reader = new Reader(this);
    private final Writer writer = new Writer(this);
    private final Timers timers;
    private final Duration timeout;
    private Handshake handshake;
    private @Nullable Consumer<Stream> onSettled;

    /** Why it is no longer wired. */
    private @Nullable Failure ended;

    /** Starts to connect. A timeout of 0 stands for {@link #SILENCE_LIMIT}. */
    Stream(Stack stack, InetSocketAddress peer, int millis) throws RdmaException {
        this.stack = stack;
        timers = new Timers(this, stack.clock.getAsLong());
        timeout = millis == 0 ? SILENCE_LIMIT : Duration.ofMillis(millis);
        lock.lock();
        try {
            handshake = new Handshake(stack, this, peer, timeout, false);
            stack.add(this);
        } finally {
            lock.unlock();
        }
    }

    /** Starts to accept, on the stack's thread. {@code onSettled} is told once it is established or has failed. */
    Stream(Stack stack, ConnectRequest request, Consumer<Stream> onSettled) throws IOException {
        this.stack = stack;
        this.onSettled = onSettled;
        timers = new Timers(this, stack.clock.getAsLong());
        timeout = SILENCE_LIMIT;
        handshake = new Handshake(stack, this, request);
        stack.add(this);
    }

    public boolean hasFailedToConnect() {
        return locked(() -> conversation == null && !isWired());
    }

    public InetSocketAddress localAddress() {
        return locked(() -> handshake.local);
    }

    public InetSocketAddress peerAddress() {
        return locked(() -> handshake.peer);
    }

    public void follow(Options ofItsSocket) {
        options = ofItsSocket;
    }

    /** Returns whether it is established, and throws what TCP would if it has failed to be. */
    public boolean finishConnect(Wait wait) throws IOException {
        lock.lock();
        try {
            boolean settled = await(() -> conversation != null || ended != null, wait);
            if (conversation != null || (!settled && !wait.blocks())) {
                return settled;
            }
            Failure failure = ended;
            if (failure == null || (failure.reason() == Reason.UNREACHABLE && wait.millis() > 0)) {
                throw new SocketTimeoutException("Connect timed out");
            }
            throw Stack.asForTcp(failure);
        } finally {
            lock.unlock();
            ProcessExit.holdIfExiting();
        }
    }

    /** Returns -1 at the end of the stream, and 0 only if it must not wait or there is no room. */
    public int read(ByteBuffer into, Wait wait) throws IOException {
        try {
            return reader.read(into, wait);
        } finally {
            ProcessExit.holdIfExiting();
        }
    }

    /** Takes what has arrived, if anything. It neither waits nor fails. */
    public int readBuffered(ByteBuffer into) {
        return locked(() -> {
            int count = conversation == null || teardown.isClosed() ? 0 : conversation.inbox.take(into);
            advance();
            return count;
        });
    }

    /** Writes all, unless it must not wait. */
    public int write(ByteBuffer from, Wait wait) throws IOException {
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
        run(teardown::onReported);
    }

    public int available() {
        return locked(() -> {
            pump();
            Conversation current = conversation;
            if (current == null || teardown.isClosed()) {
                return 0;
            }
            // Whoever asks expects all that was written to show in the end.
            if (!isFetching && isWired()) {
                current.decline();
                advance();
            }
            return current.inbox.available();
        });
    }

    public void shutdownInput() {
        change(Conversation::discardInput);
    }

    public void shutdownOutput() {
        change(current -> current.outbox.shut(true));
        ProcessExit.flushIfExiting(this, Wait.UNINTERRUPTIBLY);
    }

    private void change(Consumer<Conversation> change) {
        run(() -> {
            if (conversation != null && !teardown.isClosed() && !teardown.isOrphan()) {
                guarded(() -> change.accept(requireNonNull(conversation)));
                advance();
                vigil.announce();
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
        ProcessExit.flushIfExiting(this, Wait.UNINTERRUPTIBLY);
    }

    public void reset() {
        run(() -> teardown.close(true, false));
    }

    // All that follows runs under the lock.

    boolean isWired() {
        return ended == null;
    }

    boolean isConnected() {
        return handshake.isConnected();
    }

    boolean isHeldUp() {
        return conversation != null && conversation.isHeldUp();
    }

    /** Returns whether no call can be counted on to come. */
    boolean hasNoOwner() {
        return conversation == null || teardown.isClosed() || teardown.isOrphan();
    }

    boolean isEstablished() {
        return conversation != null;
    }

    Conversation conversation() throws SocketException {
        requireOpen();
        return requireNonNull(conversation);
    }

    private void requireOpen() throws SocketException {
        if (teardown.isClosed()) {
            throw new SocketException("Socket closed");
        }
    }

    /** Returns the exception for a call on a stream that is no longer wired. */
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
    boolean await(BooleanSupplier condition, Wait wait) throws IOException {
        try {
            return wait.until(
                    () -> {
                        requireOpen();
                        return condition.getAsBoolean() || (pump() && condition.getAsBoolean());
                    },
                    vigil::sleep);
        } finally {
            vigil.arm(false);
        }
    }

    /** Takes what has completed, and sends what that allows. Returns true. */
    boolean pump() {
        if (isWired()) {
            guarded(() -> {
                if (handshake.wiring.poll() > 0 || conversation == null) {
                    timers.isActive = true;
                    takeArrivals();
                    advance();
                    vigil.announce();
                }
            });
        }
        return true;
    }

    private void takeArrivals() throws IOException {
        Greeting peer = conversation == null ? handshake.advance() : null;
        if (peer != null) {
            Conversation begun = new Conversation(handshake.wiring, peer, stack.counters);
            conversation = begun;
            stack.counters.increment(handshake.connects() ? "connections_made" : "connections_accepted");
            // On iWARP, the side that accepts may send only once it has heard from the other.
            if (handshake.connects() && handshake.wiring.isIwarp) {
                begun.sendUpdate();
            }
            settle();
        }
        if (conversation != null) {
            conversation.takeArrivals();
        }
    }

    /** Sends what can be sent, and ends the connection once it has no more use. */
    void advance() {
        Conversation current = conversation;
        if (current == null || !isWired()) {
            return;
        }
        guarded(() -> {
            current.advance(isFetching);
            if (current.haveBothEnded() && current.endedFirst && current.isFlushed() && current.wiring.isIdle()) {
                end(new Failure(Reason.DISCONNECTED, "both sides have ended it"));
            } else if (teardown.mustReset(current)) {
                abort("data came that nobody will read");
            }
        });
        vigil.arm(false);
    }

    void guarded(Step step) {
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
        Conversation current = conversation;
        if (current != null && isWired()) {
            guarded(current::sendAbort);
        }
        end(new Failure(Reason.CONNECTION_LOST, why));
    }

    private void end(Failure failure) {
        if (!isWired()) {
            return;
        }
        ended = failure;
        if (conversation != null) {
            conversation.isWired = false;
            stack.counters.add("resets", conversation.haveBothEnded() ? 0 : 1);
            // The side that ended first disconnects when it has the other's end, and need not acknowledge that.
            conversation.delivery.onArrived(0, conversation.haveBothEnded() && failure.reason() == Reason.DISCONNECTED);
        }
        vigil.announce();
        handshake.wiring.disconnect();
        settle();
        teardown.releaseIfDone();
    }

    private void settle() {
        Consumer<Stream> told = onSettled;
        onSettled = null;
        if (told != null) {
            stack.execute(() -> told.accept(this));
        }
    }

    void release() {
        if (stack.remove(this)) {
            handshake.wiring.freeMemory();
        }
    }

    // The stack's thread calls these.

    void onConnected(PeerInfo info) {
        run(() -> {
            if (isWired()) {
                guarded(() -> handshake.onConnected(info));
                pump();
                vigil.arm(false);
            }
        });
    }

    void onEnded(QueuePair queuePair, Failure failure) {
        run(() -> {
            if (isWired() && queuePair.equals(handshake.wiring.queuePair)) {
                if (failure.reason() == Reason.REFUSED && handshake.mayFallBack) {
                    guarded(this::fallBack);
                } else {
                    pump();
                    end(failure);
                }
            }
        });
    }

    private void fallBack() throws RdmaException {
        Wiring refused = handshake.wiring;
        vigil.disarm();
        handshake = new Handshake(stack, this, handshake.peer, timeout, true);

        refused.disconnect();
        refused.freeMemory();
    }

    void onTick(long now) {
        if (!lock.tryLock()) {
            return;
        }
        try {
            vigil.arm(true);
            if (isWired()) {
                timers.onTick(now);
            }
        } finally {
            lock.unlock();
        }
    }

    CompletionQueue completions() {
        return handshake.wiring.completions;
    }

    @Override
    public int readyOperations() {
        return locked(() -> {
            Conversation current = conversation;
            if (current == null) {
                return isWired() ? 0 : SelectionKey.OP_CONNECT;
            }
            boolean readable = Reader.hasNews(current) || !isWired();
            boolean writable = current.outbox.isShut
                    || !isWired()
                    || Writer.hasRoom(current)
                    || (pump() && Writer.hasRoom(current));
            return SelectionKey.OP_CONNECT
                    | (readable ? SelectionKey.OP_READ : 0)
                    | (writable ? SelectionKey.OP_WRITE : 0);
        });
    }

    @Override
    public void watch(Runnable watcher) {
        vigil.watchers.add(watcher);
        run(() -> vigil.arm(false));
    }

    @Override
    public void unwatch(Runnable watcher) {
        vigil.watchers.remove(watcher);
    }

    void run(Runnable action) {
        lock.lock();
        try {
            action.run();
        } finally {
            lock.unlock();
        }
    }

    <T> T locked(Supplier<T> question) {
        lock.lock();
        try {
            return question.get();
        } finally {
            lock.unlock();
        }
    }

    interface Step {
        void run() throws IOException;
    }
}
