package dev.verbena;

import static java.util.Objects.requireNonNull;

import dev.verbena.spi.QueuePairDriver;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicReference;
import org.jspecify.annotations.Nullable;

/** What a queue pair has been through, as its provider reports it. Turns those reports into events and wake-ups. */
final class QueuePairStateMachine implements QueuePairDriver.Events {
    final QueuePair queuePair;

    final AtomicReference<@Nullable Failure> failure = new AtomicReference<>();

    /** Whether the connection manager has, or had, this queue pair. */
    final AtomicBoolean connecting = new AtomicBoolean();

    volatile @Nullable PeerInfo peer;
    volatile @Nullable Status refusal;
    volatile boolean forbidsReads;

    private final EventQueue events;
    private final WaitQueue waiters = new WaitQueue();
    private final AtomicReference<QueuePairState> state = new AtomicReference<>(QueuePairState.INIT);
    private volatile boolean announced;
    private volatile boolean flushed;

    QueuePairStateMachine(QueuePair queuePair, EventQueue events) {
        this.queuePair = queuePair;
        this.events = events;
    }

    QueuePairState state() {
        return requireNonNull(state.get());
    }

    /** Hands the queue pair to the connection manager, once. */
    void beginConnecting() {
        if (state() != QueuePairState.INIT) {
            throw new IllegalStateException(
                    queuePair + " is in state " + state() + "; only a queue pair in INIT can be connected");
        }
        if (!connecting.compareAndSet(false, true)) {
            throw new IllegalStateException(queuePair + " is already connecting");
        }
    }

    /** Waits for the outcome of connecting. The provider keeps the deadline. */
    PeerInfo awaitConnected(String operation) throws RdmaException {
        WaitStrategy waiting = queuePair.worker().waiting;
        try {
            waiters.await(waiting, () -> announced || flushed, waiting.deadlineAfter(WaitStrategy.FOREVER), true);
        } catch (RdmaException interrupted) {
            queuePair.disconnect();
            throw new RdmaException(operation, interrupted.failure());
        }
        PeerInfo connected = peer;
        if (connected == null) {
            throw new RdmaException(operation, requireNonNull(failure.get()));
        }
        return connected;
    }

    /** Records a transition that the application made. A failure that came meanwhile stands. */
    void moved(QueuePairState from, QueuePairState to, Attributes attributes) {
        if (to == QueuePairState.RESET) {
            events.dropEventsOf(queuePair);
            connecting.set(false);
            failure.set(null);
            refusal = null;
            peer = null;
            forbidsReads = false;
            announced = false;
            flushed = false;
        }
        attributes.get(Attribute.OUTBOUND_READS).ifPresent(depth -> forbidsReads = depth == 0);
        state.compareAndSet(from, to);
    }

    void closed() {
        onEnded(new Failure(Reason.CLOSED, "the queue pair was closed"));
        flushed = true;
        waiters.wakeAll();
    }

    @Override
    public void onEstablished(PeerInfo established) {
        queuePair.device.counters.add(DeviceCounters.CONNECTED, 1);
        forbidsReads = established.outboundReads() == 0;
        state.compareAndSet(QueuePairState.INIT, QueuePairState.READY_TO_SEND);
        peer = established;
        events.add(new Event.Connected(queuePair, established));
        announced = true;
        waiters.wakeAll();
    }

    @Override
    public void onCommunicationEstablished() {
        events.add(new Event.CommunicationEstablished(queuePair));
    }

    @Override
    public void onRefusal(Status status) {
        refusal = status;
    }

    @Override
    public void onEnded(Failure cause) {
        if (failure.compareAndSet(null, cause)) {
            queuePair.completionCounters.onEnded(cause.reason());
            queuePair.device.counters.add(CompletionCounters.nameOf("ended", cause.reason()), 1);
        }
        state.set(QueuePairState.ERROR);
    }

    @Override
    public void onFlushed() {
        Failure cause = requireNonNull(failure.get());
        boolean neverConnected = connecting.get() && peer == null;
        events.add(
                neverConnected ? new Event.ConnectFailed(queuePair, cause) : new Event.Disconnected(queuePair, cause));
        flushed = true;
        waiters.wakeAll();
    }
}
