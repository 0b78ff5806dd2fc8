package dev.verbena;

import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** The verbs objects under one {@link Connection}, and how it ended. Guarded by its {@link #monitor}. */
final class Endpoint {
    // The ids of send queue requests. A receive's id is its slot.
    static final long MESSAGE = -1;
    static final long CREDITS = -2;
    static final long TRANSFER = -3;
    static final long UNREPORTED = -4;

    private static final Duration ABORT_PATIENCE = Duration.ofMillis(250);
    private static final Duration ABORT_PAUSE = Duration.ofNanos(50_000);

    final QueuePair queuePair;
    final Monitor monitor;
    final Outbox outbox;
    final Inbox inbox;
    final Transfers transfers;
    final Landmark landmark;

    private final CompletionQueue completions;
    private final Region buffers;
    private @Nullable Failure abortedBy;

    /** Builds it all and posts the receives. */
    private Endpoint(ProtectionDomain domain, ConnectionOptions options, EventQueue events, List<Resource> built)
            throws RdmaException {
        int header = options.raw ? 0 : Piece.HEADER;
        long slotSize = Math.ceilDiv(header + options.receiveSize, Long.BYTES) * (long) Long.BYTES;
        int receiveSlots = options.receives + (options.raw ? 0 : Piece.SPARE_RECEIVES);
        int sendSlots = Outbox.slotsFor(options.receiveSize);
        int sendDepth = sendSlots + Outbox.MAX_CREDIT_PIECES + Transfers.MAX_REQUESTS;
        long sendsAt = Transfers.RESULT_BYTES;
        long receivesAt = sendsAt + sendSlots * slotSize;

        buffers = domain.allocateUnguarded(receivesAt + receiveSlots * slotSize);
        built.add(buffers);
        completions = domain.device.createCompletionQueue(sendDepth + receiveSlots, HeapShare.CONNECTION);
        built.add(completions);
        queuePair = domain.createQueuePair(QueuePairOptions.reliable(completions)
                .withDepths(sendDepth, receiveSlots)
                .withInlineSize(Piece.HEADER)
                .withEvents(events));
        built.add(queuePair);
        completions.unguard();
        queuePair.unguard();
        monitor = new Monitor(completions, this::onCompletion);
        outbox = new Outbox(this, new Slots(buffers, sendsAt, slotSize, sendSlots, header), options);
        inbox = new Inbox(this, new Slots(buffers, receivesAt, slotSize, receiveSlots, header), options);
        transfers = new Transfers(this, buffers);
        landmark = new Landmark(queuePair, buffers);
        if (!options.raw && Landmark.isNeededOn(domain.device)) {
            landmark.offer();
        }
        inbox.postAll();
    }

    static Endpoint open(Device device, ConnectionOptions options, EventQueue events) throws RdmaException {
        List<Resource> built = new ArrayList<>();
        try {
            ProtectionDomain domain = options.domain == null ? device.defaultDomain() : options.domain;
            domain.requireOpenOn(device);
            return device.guard().createOwn(() -> new Endpoint(domain, options, events, built));
        } catch (RdmaException | RuntimeException e) {
            built.reversed().forEach(Resource::closeNow);
            throw e;
        }
    }

    private void onCompletion(QueuePair source, long id, Opcode opcode, Status status, long length, int immediate) {
        if (id >= 0) {
            inbox.onReceive((int) id, status, length);
        } else if (id == TRANSFER) {
            transfers.onCompletion(opcode, status);
        } else if (id != UNREPORTED) {
            outbox.onCompletion(id);
        }
    }

    boolean hasEnded() {
        return queuePair.state() == QueuePairState.ERROR;
    }

    /** Returns whether no more completions will come. */
    boolean isAborted() {
        return queuePair.isClosed();
    }

    Failure failure() {
        if (abortedBy != null) {
            return abortedBy;
        }
        Failure reported = queuePair.failure().orElseGet(() -> new Failure(Reason.CLOSED, "the device was closed"));
        return reported.reason() == Reason.DISCONNECTED && inbox.hasPeerAborted()
                ? new Failure(Reason.CONNECTION_LOST, "the peer aborted the connection")
                : reported;
    }

    RdmaException error() {
        return new RdmaException(failure());
    }

    void requireAlive() throws RdmaException {
        if (hasEnded()) {
            throw error();
        }
    }

    /** Ends the connection as a failure. Afterwards the device touches none of its memory. */
    void abort(Failure cause) {
        Device device = queuePair.device;
        try {
            if (!device.capabilities().supports(Feature.EXPLAINED_FAILURES) && outbox.announceAbort()) {
                awaitSent(device.waiting);
            }
        } catch (IllegalStateException deviceIsClosing) {
            // That ends the connection too.
        }
        abortSilently(cause);
    }

    /** Keeps the monitor, so that no other thread sends anything more. */
    private void awaitSent(Waiting waiting) {
        SendQueue sends = queuePair.sendQueue();
        long deadline = waiting.deadlineAfter(ABORT_PATIENCE);
        for (monitor.reap();
                sends.available() < sends.depth() && !hasEnded() && !waiting.hasPassed(deadline);
                monitor.reap()) {
            waiting.scheduler.park(waiting.deadlineAfter(ABORT_PAUSE));
        }
    }

    /** The same from inside a completion, and without a word to the peer. */
    void abortSilently(Failure cause) {
        if (isAborted()) {
            return;
        }
        abortedBy = hasEnded() ? failure() : cause;
        queuePair.abort();
    }

    /** Tells the guard that Verbena itself will close this, so that it is no leak. */
    void markClosing() {
        queuePair.createdAt = null;
    }

    /** Ends the connection in an orderly way if it is still up, and frees everything. */
    void close() {
        abortedBy = new Failure(Reason.CLOSED, "the connection is closed");
        queuePair.closeNow();
        completions.closeNow();
        buffers.closeNow();
        landmark.close();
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
