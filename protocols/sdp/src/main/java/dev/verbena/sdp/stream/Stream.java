package dev.verbena.sdp.stream;

import static java.util.Objects.requireNonNull;

import dev.verbena.Addresses;
import dev.verbena.CompletionQueue;
import dev.verbena.ConnectRequest;
import dev.verbena.Failure;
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
    /** A closed stream gets this long without progress to deliver its data, and to hear the peer's end. */
    static final Duration ORPHAN_LIMIT = Duration.ofSeconds(60);

    static final Duration KEEP_ALIVE_AFTER = Duration.ofSeconds(30);
    private static final Duration CONNECT_LIMIT = Duration.ofSeconds(60);
    private static final Duration GREETING_LIMIT = Duration.ofSeconds(10);

    final ReentrantLock lock = new ReentrantLock();
    final Stack stack;

    /** Whether a reader is in the middle of an advertisement. */
    boolean isFetching;

    final Vigil vigil = new Vigil(this);

    private final Reader reader = new Reader(this);
    private final Writer writer = new Writer(this);
    private final Duration timeout;
    private Handshake handshake;
    private @Nullable Conversation conversation;
    private @Nullable Consumer<Stream> onSettled;
    private volatile @Nullable Options options;

    /** Why it is no longer wired. */
    private @Nullable Failure ended;

    private boolean closed;
    private boolean isLingering;
    private boolean isActive;
    private long activeAt;

    /** Starts to connect. A timeout of 0 is a minute. */
    Stream(Stack stack, InetSocketAddress peer, int millis) throws RdmaException {
        this.stack = stack;
        activeAt = stack.clock.getAsLong();
        timeout = millis == 0 ? CONNECT_LIMIT : Duration.ofMillis(millis);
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
        activeAt = stack.clock.getAsLong();
        timeout = GREETING_LIMIT;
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
        }
    }

    /** Returns -1 at the end of the stream, and 0 only if it must not wait or there is no room. */
    public int read(ByteBuffer into, Wait wait) throws IOException {
        return reader.read(into, wait);
    }

    /** Writes all, unless it must not wait. */
    public int write(ByteBuffer from, Wait wait) throws IOException {
        return writer.write(from, wait);
    }

    public int available() {
        return locked(() -> {
            pump();
            Conversation current = conversation;
            if (current == null || closed) {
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
        change(current -> {
            current.discards = true;
            current.inbox.discard();
        });
    }

    public void shutdownOutput() {
        change(current -> current.outbox.ends = true);
    }

    private void change(Consumer<Conversation> change) {
        run(() -> {
            if (conversation != null && !closed) {
                guarded(() -> change.accept(requireNonNull(conversation)));
                advance();
                vigil.announce();
            }
        });
    }

    /**
     * Ends the waits of other threads, and leaves what is unsent to the stack.
     *
     * @param lingerSeconds as the socket option: 0 resets, and more waits that long for the data to leave
     * @param endsFirst whether the peer gets an end before the reset that unread data causes, as from a plain socket of the JDK's
     */
    public void close(int lingerSeconds, boolean endsFirst) {
        run(() -> {
            if (closed) {
                return;
            }
            Conversation current = conversation;
            // A call that is cut short cannot leave the caller's buffer to the peer.
            if (current == null || lingerSeconds == 0 || isFetching || current.outbox.offer != null) {
                abort("this side has reset it");
            } else {
                pump();
                current.hasDiscarded = current.inbox.available() > 0 || current.inbox.advertised != null;
                shutdownInput();
                if (endsFirst || !current.hasDiscarded) {
                    shutdownOutput();
                }
            }
            closed = true;
            isActive = true;
            vigil.announce();
            linger(lingerSeconds);
            advance();
            releaseIfDone();
        });
    }

    public void reset() {
        close(0, false);
    }

    /** Closes as the kernel does when a process ends, which heeds a linger of 0 alone. */
    void abandon() {
        Options own = options;
        close(own != null && own.linger() == 0 ? 0 : -1, false);
    }

    private void linger(int seconds) {
        isLingering = true;
        try {
            if (seconds > 0) {
                Wait.onASocket(seconds * 1000).until(() -> pump() && isDelivered(), vigil::sleep);
            }
        } catch (IOException interrupted) {
            // The stack goes on with it.
        } finally {
            isLingering = false;
            isActive = true;
        }
    }

    /** Returns whether nothing that was written is still here. */
    boolean isDelivered() {
        return locked(() -> !isWired() || (conversation != null && conversation.isDrained()));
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
        return conversation == null || closed;
    }

    boolean isEstablished() {
        return conversation != null;
    }

    Conversation conversation() throws SocketException {
        requireOpen();
        return requireNonNull(conversation);
    }

    private void requireOpen() throws SocketException {
        if (closed) {
            throw new SocketException("Socket closed");
        }
    }

    /** Returns the exception for a call on a stream that is no longer wired. */
    SocketException broken(String asTcpSays) {
        return new SocketException(asTcpSays + " (" + requireNonNull(ended).message() + ")");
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
                    isActive = true;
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
            if (handshake.connects() && stack.device.info().transport().equals("iWARP")) {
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
            if (current.isDrained() && current.inbox.hasEnded && current.endedFirst) {
                end(new Failure(Reason.DISCONNECTED, "both sides have ended it"));
            } else if (closed && current.hasDiscarded && current.wiring.isIdle()) {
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
            stack.counters.add("resets", conversation.inbox.hasEnded && conversation.hasSentEnd ? 0 : 1);
        }
        vigil.announce();
        handshake.wiring.disconnect();
        settle();
        releaseIfDone();
    }

    private void settle() {
        Consumer<Stream> told = onSettled;
        onSettled = null;
        if (told != null) {
            stack.execute(() -> told.accept(this));
        }
    }

    private void releaseIfDone() {
        if (closed && !isWired() && stack.remove(this)) {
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
            // The device keeps the deadline until it is connected, and the greeting's runs from then.
            activeAt = (conversation != null ? isActive : !handshake.isConnected()) ? now : activeAt;
            isActive = false;
            keepDeadlines(Duration.ofNanos(now - activeAt));
        } finally {
            lock.unlock();
        }
    }

    private void keepDeadlines(Duration idle) {
        if (conversation == null && idle.compareTo(GREETING_LIMIT) > 0) {
            abort("the peer has sent no greeting");
        } else if (closed && !isLingering && idle.compareTo(ORPHAN_LIMIT) > 0) {
            abort("the peer has not finished in time");
        } else if (conversation != null && !closed && isWired() && idle.compareTo(KEEP_ALIVE_AFTER) > 0) {
            isActive = true;
            if (options != null && options.keepsAlive()) {
                guarded(handshake.wiring::probe);
                advance();
                stack.counters.increment("keep_alives");
            }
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
            boolean writable =
                    current.outbox.ends || !isWired() || Writer.hasRoom(current) || (pump() && Writer.hasRoom(current));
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
