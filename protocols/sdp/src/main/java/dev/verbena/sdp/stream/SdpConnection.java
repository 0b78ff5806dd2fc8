package dev.verbena.sdp.stream;

import static java.util.Objects.requireNonNull;

import dev.verbena.Addresses;
import dev.verbena.CompletionMonitor;
import dev.verbena.Event;
import dev.verbena.Failure;
import dev.verbena.LimitExceededException;
import dev.verbena.Opcode;
import dev.verbena.PeerInfo;
import dev.verbena.QueuePair;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.Status;
import dev.verbena.Worker;
import dev.verbena.common.Log;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.io.UncheckedIOException;
import java.net.ProtocolException;
import java.net.Socket;
import java.net.SocketException;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.BooleanSupplier;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * The life of one connection, from its request to the release of its memory.
 *
 * <p>{@link #monitor} guards it and all its parts. A thread in a call of the {@link SdpStream} polls the CQ and posts work
 * requests itself. The connection's worker takes its events, and stands in when no call is under way; see {@link StreamTasks}.
 */
final class SdpConnection implements CompletionMonitor.Owner {
    final SdpStack stack;
    final Worker worker;
    final Handshake handshake;
    final SdpQueuePair qp;
    final CompletionMonitor monitor;
    final StreamTasks tasks;
    final Teardown teardown = new Teardown(this);
    final List<Runnable> watchers = new CopyOnWriteArrayList<>();

    /** Null until it is established. */
    volatile @Nullable SdpProtocol protocol;

    /** Why the queue pair was disconnected, or null while it is alive. */
    volatile @Nullable Failure ended;

    /** The socket that keeps its options, which are asked for only when they matter. Null until a socket has it. */
    @Nullable
    Socket options;

    /** Whether a reader is fetching a SrcAvail's buffer by RDMA Read. */
    boolean isRdmaReading;

    /** How many threads wait, and so drive it. */
    int waiters;

    private final Runnable onHandshakeDone;

    // The steps that many callers share, each behind an InliningBarrier.
    private final Runnable driveWorker = this::driveWorker;
    private final Runnable takeCompletions = this::takeCompletions;
    private final Runnable advanceProtocol = this::advanceProtocol;

    /** Whether completions have been taken and not acted on. It is never set while the lock is free. */
    private boolean hasNews;

    /** Starts the handshake. {@code onHandshakeDone} runs under the lock, once the connection is established or has failed to be. */
    SdpConnection(SdpStack stack, Handshake handshake, Runnable onHandshakeDone) throws RdmaException {
        this.stack = stack;
        this.handshake = handshake;
        this.onHandshakeDone = onHandshakeDone;
        worker = stack.device.nextWorker();
        tasks = new StreamTasks(this);
        qp = new SdpQueuePair(
                worker,
                stack.domain,
                stack.buffers,
                worker.createEventQueue(event -> tasks.execute(() -> onEvent(event))));
        monitor = new CompletionMonitor(qp.endpoint.completions, this);
        try {
            run(() -> handshake.start(qp));
        } catch (RuntimeException e) {
            qp.endpoint.closeLater();
            throw e;
        }
    }

    void run(Runnable action) {
        monitor.enter();
        try {
            action.run();
        } finally {
            monitor.exit();
        }
    }

    <T> T call(Supplier<T> query) {
        monitor.enter();
        try {
            return query.get();
        } finally {
            monitor.exit();
        }
    }

    boolean isQpAlive() {
        return ended == null;
    }

    /** Returns whether no application thread can be relied on to drive this connection. */
    boolean hasNoOwner() {
        return protocol == null || teardown.isClosed || teardown.isOrphan;
    }

    /** Returns the protocol of an established connection, and throws if the stream is closed. */
    SdpProtocol protocol() throws SocketException {
        requireOpen();
        return requireNonNull(protocol);
    }

    private void requireOpen() throws SocketException {
        if (teardown.isClosed) {
            throw new SocketException("Socket closed");
        }
    }

    /** Returns the exception for a call on a connection whose queue pair is disconnected. */
    SocketException broken(String asTcpSays) {
        // Only the end of the process leaves a call to an orphan, and that call never returns.
        if (!teardown.isOrphan) {
            teardown.isReported = true;
        }
        return new SocketException(asTcpSays + " (" + requireNonNull(ended).message() + ")");
    }

    /** Waits as {@link #awaitEvenIfClosed} does, but throws once the stream is closed. */
    boolean await(BooleanSupplier condition, WaitMode wait) throws IOException {
        boolean holds = awaitEvenIfClosed(() -> teardown.isClosed || condition.getAsBoolean(), wait);
        requireOpen();
        return holds;
    }

    /** Waits until a condition holds or the queue pair is disconnected. Any thread may test the condition, under the lock. */
    boolean awaitEvenIfClosed(BooleanSupplier condition, WaitMode wait) throws InterruptedIOException {
        BooleanSupplier done = () -> {
            actOnNews();
            return !isQpAlive() || condition.getAsBoolean();
        };
        if (done.getAsBoolean()) {
            return true;
        }
        if (!wait.blocks()) {
            progress();
            return done.getAsBoolean();
        }
        waiters++;
        try {
            drain();
            return wait.until(stack.clock, done, monitor::await);
        } finally {
            waiters--;
            tasks.update();
        }
    }

    void notifyWatchers() {
        for (Runnable watcher : watchers) {
            watcher.run();
        }
    }

    /** Drives the worker once, and then {@linkplain #drain drains}. */
    void progress() {
        if (isQpAlive()) {
            InliningBarrier.run(driveWorker);
            drain();
        }
    }

    private void driveWorker() {
        runOrFail(worker::progress);
    }

    /** Takes the completions that are ready, handles the received messages, and sends what they allow. */
    void drain() {
        if (isQpAlive()) {
            InliningBarrier.run(takeCompletions);
        }
    }

    private void takeCompletions() {
        try {
            monitor.drain();
        } catch (RuntimeException e) {
            fail(e);
        }
        actOnNews();
    }

    @Override
    public void onCompletion(QueuePair source, long id, Opcode opcode, Status status, long length, int immediate) {
        if (isQpAlive()) {
            qp.onCompletion(id, status, length);
            hasNews = true;
        }
    }

    private void actOnNews() {
        if (hasNews) {
            hasNews = false;
            try {
                processReceives();
            } catch (IOException | RuntimeException e) {
                fail(e);
            }
        }
    }

    private void processReceives() throws IOException {
        tasks.isActive = true;
        if (protocol == null) {
            advanceHandshake();
        }
        SdpProtocol current = protocol;
        if (current != null) {
            current.processReceives();
        }
        advance();
        notifyWatchers();
    }

    /** Lets the program read the data that waits for a message behind it. */
    void releaseHeldData() {
        SdpProtocol current = protocol;
        if (current != null && isQpAlive() && current.holdsData()) {
            current.endHold();
            runOrFail(this::processReceives);
        }
    }

    private void advanceHandshake() throws ProtocolException {
        HelloHeader peer = handshake.advance(qp);
        if (peer != null) {
            SdpProtocol begun = new SdpProtocol(qp, peer, stack.counters);
            protocol = begun;
            stack.counters.increment(handshake.connects() ? "connections_made" : "connections_accepted");
            // On iWARP, the side that accepts may send only once it has heard from the other.
            if (handshake.connects() && qp.isIwarp) {
                begun.sendCreditUpdate();
            }
            onHandshakeDone.run();
        }
    }

    /** Sends what can be sent, and ends the connection once it has no more use. */
    void advance() {
        InliningBarrier.run(advanceProtocol);
    }

    private void advanceProtocol() {
        SdpProtocol current = protocol;
        if (current != null && isQpAlive()) {
            try {
                current.advance(isRdmaReading);
                if (current.sendBuffer.isShut) {
                    endIfOver(current);
                }
            } catch (RuntimeException e) {
                fail(e);
            }
        } else if (current != null) {
            current.freeSlotsIfRead();
        }
        tasks.update();
    }

    private void endIfOver(SdpProtocol current) {
        if (current.haveBothEnded() && current.endedFirst && current.sendBuffer.isFlushed() && qp.isIdle()) {
            end(new Failure(Reason.DISCONNECTED, "both sides have ended it"));
        } else if (teardown.mustReset(current)) {
            abort("data came that nobody will read");
        }
    }

    /** The steps that every message takes catch for themselves, since a call through a lambda here is never inlined. */
    void runOrFail(Step step) {
        try {
            step.run();
        } catch (IOException | RuntimeException e) {
            fail(e);
        }
    }

    /** Ends the connection for what a step has thrown, unless that is a bug, which it throws again. */
    void fail(Exception thrown) {
        String why = String.valueOf(thrown.getMessage());
        switch (thrown) {
            case ProtocolException _ -> {
                stack.counters.increment("malformed");
                Log.info("reset the SDP connection with " + Addresses.format(handshake.peer) + ": " + why);
                abort(why);
            }
            case RdmaException e -> end(e.failure());
            case LimitExceededException _ -> end(new Failure(Reason.OUT_OF_RESOURCES, why));
            case IOException _, UncheckedIOException _, IllegalStateException _ ->
                end(new Failure(Reason.CONNECTION_LOST, why));
            default -> throw (RuntimeException) thrown;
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
        SdpProtocol current = protocol;
        if (current == null) {
            onHandshakeDone.run();
        } else {
            current.isQpAlive = false;
            stack.counters.add("resets", current.haveBothEnded() ? 0 : 1);
            // The side that ended first disconnects when it has the other's end, and need not acknowledge that.
            current.sendBuffer.onArrived(0, current.haveBothEnded() && failure.reason() == Reason.DISCONNECTED);
            current.freeSlotsIfRead();
        }
        notifyWatchers();
        tasks.stop();
        qp.disconnect();
        teardown.releaseIfDone();
    }

    private void onEvent(Event event) {
        switch (event) {
            case Event.Connected(QueuePair _, PeerInfo peer)
            when isQpAlive() ->
                runOrFail(() -> {
                    handshake.onConnected(qp, peer);
                    processReceives();
                });
            case Event.ConnectFailed(QueuePair _, Failure failure) -> onEnded(failure);
            case Event.Disconnected(QueuePair _, Failure failure) -> onEnded(failure);
            default -> {}
        }
    }

    private void onEnded(Failure failure) {
        if (isQpAlive() && failure.reason() == Reason.REFUSED && handshake.usesServiceId) {
            handshake.usesServiceId = false;
            runOrFail(() -> {
                qp.endpoint.queuePair.abort();
                drain();
                qp.reset();
                handshake.start(qp);
            });
        } else {
            drain();
            releaseHeldData();
            end(failure);
        }
    }

    interface Step {
        void run() throws IOException;
    }
}
