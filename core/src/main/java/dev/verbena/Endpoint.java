package dev.verbena;

import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** The verbs objects under one {@link Connection}, and how it ended. Guarded by its {@link #monitor}. */
final class Endpoint implements ConnectionMonitor.Owner {
    // The ids of send queue requests. A receive's id is its slot.
    static final long MESSAGE = -1;
    static final long CREDITS = -2;
    static final long TRANSFER = -3;
    static final long UNREPORTED = -4;

    static final long CLOSE = -5;
    static final long PROBE = -6;

    static final Failure CLOSED = new Failure(Reason.CLOSED, "the connection is closed");

    /** How long the peer of a connection that is cut off may take nothing of the messages that have left. */
    private static final Duration CUT_OFF_LINGER = Duration.ofSeconds(2);

    /** The close fragment and a probe. */
    private static final int OTHER_REQUESTS = 2;

    final ConnectionDomain protection;
    final QueuePair queuePair;
    final ConnectionMonitor monitor;
    final MessageSender sender;
    final MessageReceiver receiver;
    final Transfers transfers;
    final ReadFence readFence;
    final boolean acknowledgesCompletions;

    /** Null if the device has keep-alives of its own. */
    final @Nullable KeepAlive keepAlive;

    private final CompletionQueue completions;
    private final Region buffers;
    private final BacklogFiller backlogFiller;
    private final boolean raw;
    private @Nullable Failure abortedBy;

    /** Builds it all and posts the receives. */
    private Endpoint(ConnectionDomain protection, ConnectionOptions options, EventQueue events, List<Resource> built)
            throws RdmaException {
        this.protection = protection;
        ProtectionDomain domain = protection.domain;
        raw = options.raw;
        acknowledgesCompletions = domain.device.capabilities().supports(Feature.ACKNOWLEDGED_COMPLETIONS);
        int header = options.raw ? 0 : FragmentHeader.BYTES;
        long slotSize = Math.ceilDiv(header + options.receiveSize, Long.BYTES) * (long) Long.BYTES;
        int receiveSlots = options.receives + (options.raw ? 0 : FragmentHeader.SPARE_RECEIVES);
        int sendSlots = MessageSender.slotsFor(options.receiveSize);
        int sendDepth = sendSlots + MessageSender.MAX_CREDIT_FRAGMENTS + Transfers.MAX_REQUESTS + OTHER_REQUESTS;
        long sendsAt = Transfers.RESULT_BYTES;
        long receivesAt = sendsAt + sendSlots * slotSize;

        buffers = domain.allocateUnguarded(receivesAt + receiveSlots * slotSize);
        built.add(buffers);
        completions = domain.device.nextWorker().createCompletionQueue(sendDepth + receiveSlots, HeapShare.CONNECTION);
        built.add(completions);
        queuePair = domain.createQueuePair(QueuePairOptions.reliable(completions)
                .withDepths(sendDepth, receiveSlots)
                .withInlineSize(FragmentHeader.BYTES)
                .withEvents(events));
        built.add(queuePair);
        completions.unguard();
        queuePair.unguard();
        monitor = new ConnectionMonitor(completions, this);
        sender = new MessageSender(this, new Slots(buffers, sendsAt, slotSize, sendSlots, header), options);
        receiver = new MessageReceiver(this, new Slots(buffers, receivesAt, slotSize, receiveSlots, header), options);
        transfers = new Transfers(this, buffers);
        readFence = new ReadFence(queuePair, buffers);
        backlogFiller = new BacklogFiller(this);
        keepAlive = domain.device.capabilities().supports(Feature.KEEP_ALIVE) ? null : new KeepAlive(this, raw);
        if (!options.raw && ReadFence.isNeededOn(domain.device)) {
            readFence.offer();
        }
        receiver.postAll();
    }

    static Endpoint open(Device device, ConnectionOptions options, EventQueue events) throws RdmaException {
        device.lifecycle.lock();
        try {
            ConnectionDomain protection = new ConnectionDomain(device, options);
            List<Resource> built = new ArrayList<>();
            try {
                return device.guard().createOwn(() -> new Endpoint(protection, options, events, built));
            } catch (RdmaException | RuntimeException e) {
                built.reversed().forEach(Resource::closeNow);
                protection.close();
                throw e;
            }
        } finally {
            device.lifecycle.unlock();
        }
    }

    @Override
    public void onCompletion(QueuePair source, long id, Opcode opcode, Status status, long length, int immediate) {
        if (keepAlive != null) {
            keepAlive.onCompletion(id);
        }
        if (id >= 0) {
            receiver.onReceive((int) id, status, length);
        } else if (id == TRANSFER) {
            transfers.onCompletion(opcode, status);
        } else if (id != UNREPORTED && id != PROBE) {
            sender.onCompletion(id, status);
        }
    }

    @Override
    public long beforeWait(long deadlineNanos) {
        // Two ends that each wait for the other's credits would wait for ever.
        if (sender.isOutOfCredits()) {
            receiver.fillBacklog();
        }
        long probeAt = keepAlive == null ? deadlineNanos : keepAlive.poll();
        return probeAt - deadlineNanos < 0 ? probeAt : deadlineNanos;
    }

    @Override
    public void beforeExit() {
        if (receiver.shouldFillBacklog()) {
            backlogFiller.start();
        }
    }

    @Override
    public boolean wantsSolicited() {
        return !raw && !hasEnded();
    }

    @Override
    public void onUnattended() {
        if (wantsSolicited()) {
            backlogFiller.start();
        }
    }

    /** Any thread may ask. */
    boolean hasEnded() {
        return queuePair.state() == QueuePairState.ERROR || receiver.hasPeerClosed();
    }

    /** Returns whether it has ended in a way that leaves open what became of the last messages. */
    boolean hasFailed() {
        return hasEnded() && (!raw || failure().reason() != Reason.DISCONNECTED);
    }

    /** Returns whether no more completions will come. */
    boolean isAborted() {
        return queuePair.isClosed();
    }

    Failure failure() {
        if (abortedBy != null) {
            return abortedBy;
        }
        if (receiver.hasPeerClosed()) {
            return new Failure(Reason.DISCONNECTED, "the peer closed the connection");
        }
        Failure reported = queuePair.failure().orElseGet(() -> new Failure(Reason.CLOSED, "the device was closed"));
        return reported.reason() == Reason.DISCONNECTED && !raw
                ? new Failure(
                        Reason.CONNECTION_LOST,
                        "the peer left without closing: it aborted the connection, stopped serving, or its process has ended")
                : reported;
    }

    /** Not for use inside a completion. */
    RdmaException error() {
        // The close fragment may be waiting behind the end of the queue pair.
        monitor.reap();
        return new RdmaException(failure());
    }

    void requireAlive() throws RdmaException {
        if (hasEnded()) {
            throw error();
        }
    }

    /** Ends the connection as a failure. Afterwards the device touches none of its memory. */
    void abort(Failure cause) {
        if (!isAborted()) {
            abortedBy = hasEnded() ? failure() : cause;
            queuePair.abort();
        }
    }

    /** Ends the connection as a failure, but lets the messages that have left reach the peer if it can tell the difference. */
    void cutOff(Failure cause) {
        if (raw) {
            abort(cause);
        } else if (!isAborted()) {
            Failure first = hasEnded() ? failure() : cause;
            disconnect(CUT_OFF_LINGER, _ -> {});
            abortedBy = first;
            queuePair.closeNow();
        }
    }

    /** See {@link dev.verbena.spi.QueuePairDriver#disconnect(Duration, Consumer)}. */
    void disconnect(Duration stallLimit, Consumer<Boolean> onDelivery) {
        abortedBy = CLOSED;
        queuePair.device.lifecycle.lock();
        try {
            if (isAborted()) {
                onDelivery.accept(false);
            } else {
                queuePair.driver.disconnect(stallLimit, onDelivery);
            }
        } finally {
            queuePair.device.lifecycle.unlock();
        }
    }

    /** Tells the guard that Verbena itself will close this, so that it is no leak. */
    void markClosing() {
        queuePair.createdAt = null;
    }

    /** Disconnects if the connection is still up, and frees everything. */
    void close() {
        abortedBy = CLOSED;
        receiver.discardBacklog();
        backlogFiller.wakeUp();
        queuePair.closeNow();
        completions.closeNow();
        buffers.closeNow();
        readFence.close();
        protection.close();
    }

    /**
     * Equal buffers, side by side in a region.
     *
     * @param header the bytes of each that come before the payload
     */
    record Slots(Region region, long start, long size, int count, int header) {
        long offset(int slot) {
            return start + slot * size;
        }
    }
}
