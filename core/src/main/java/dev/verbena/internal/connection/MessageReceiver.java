package dev.verbena.internal.connection;

import dev.verbena.CompletionMonitor;
import dev.verbena.Connection;
import dev.verbena.Failure;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.ReceiveQueue;
import dev.verbena.Status;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.function.BooleanSupplier;

/** The receiving half of a {@link Connection}: keeps receives posted, and joins fragments into messages. Guarded by the {@link CompletionMonitor}. */
public final class MessageReceiver {
    private final Endpoint endpoint;
    private final Endpoint.Slots slots;
    private final MemorySegment buffer;
    private final ReceiveQueue receives;

    /** Older than all that is in the buffers. */
    final ReceiveBacklog backlog;

    private final boolean raw;
    private final int capacity;
    private final int receiveLength;
    private final BooleanSupplier mayStart;
    private final BooleanSupplier mayContinue;

    // A ring of the fragments that wait to be taken.
    private final int[] filledSlots;
    private final int[] payloadLengths;
    private int head;
    int filled;

    /** How much of the newest message has yet to arrive. */
    private long bytesDue;

    private boolean inMessage;
    private boolean lastReceiveSeen;
    volatile boolean peerClosed;

    /** Changes whenever the program takes something. */
    long fragmentsTaken;

    /** Holds until the program takes something, so that a full heap is not asked again and again. */
    private boolean heapRefused;

    MessageReceiver(Endpoint endpoint, Endpoint.Slots slots, ConnectionSettings settings) {
        this.endpoint = endpoint;
        this.slots = slots;
        buffer = slots.region().segment();
        receives = endpoint.queuePair.receiveQueue();
        raw = settings.raw;
        capacity = settings.receives;
        receiveLength = slots.header() + settings.receiveSize;
        filledSlots = new int[capacity];
        payloadLengths = new int[capacity];
        backlog = new ReceiveBacklog(endpoint.device);
        mayContinue = () -> hasData() || peerClosed || lastReceiveSeen || endpoint.isAborted();
        mayStart = () -> !inMessage && mayContinue.getAsBoolean();
    }

    void postAll() {
        for (int slot = 0; slot < slots.count(); slot++) {
            post(slot);
        }
    }

    private void post(int slot) {
        receives.receive(slot, slots.region(), slots.offset(slot), receiveLength);
        receives.flush();
    }

    void onReceive(int slot, Status status, long length) {
        if (status != Status.SUCCESS) {
            lastReceiveSeen = true;
        } else if (raw) {
            enqueue(slot, length);
        } else if (!acceptFragment(slot, length - FragmentHeader.BYTES)) {
            endpoint.abort(new Failure(Reason.PROTOCOL_ERROR, "the peer broke the rules of flow control"));
        }
    }

    private boolean acceptFragment(int slot, long payload) {
        long header = buffer.get(FragmentHeader.WORD, slots.offset(slot));
        if (payload < 0 || peerClosed || !endpoint.sender.onCredits(FragmentHeader.credits(header))) {
            return false;
        }
        int kind = FragmentHeader.kind(header);
        if (kind == FragmentHeader.CREDITS_ONLY) {
            post(slot);
            return payload == 0;
        }
        if (kind == FragmentHeader.CLOSE) {
            peerClosed = payload == 0 && bytesDue == 0;
            return peerClosed;
        }
        if (kind == FragmentHeader.FIRST && bytesDue == 0) {
            bytesDue = FragmentHeader.messageLength(header);
        } else if (kind != FragmentHeader.FURTHER || bytesDue == 0 || payload == 0) {
            return false;
        }
        bytesDue -= payload;
        if (bytesDue < 0 || bytesDue + payload > Integer.MAX_VALUE || filled == capacity) {
            return false;
        }
        enqueue(slot, payload);
        return true;
    }

    private boolean hasData() {
        return filled > 0 || !backlog.isEmpty();
    }

    /** Returns whether the peer has no credit left, and moving fragments to the backlog would give it some. */
    boolean shouldFillBacklog() {
        return !raw && filled + endpoint.sender.creditsOwed >= capacity && fitsBacklog();
    }

    private boolean fitsBacklog() {
        return filled > 0 && !heapRefused && backlog.hasRoomFor(payloadLengths[head]) && !endpoint.hasEnded();
    }

    void fillBacklog() {
        if (!shouldFillBacklog()) {
            return;
        }
        try {
            while (fitsBacklog()) {
                long header = headerOfOldest();
                backlog.add(
                        FragmentHeader.kind(header) == FragmentHeader.FIRST
                                ? (int) FragmentHeader.messageLength(header)
                                : -1,
                        buffer,
                        payloadOfOldest(),
                        payloadLengths[head]);
                releaseOldest();
            }
        } catch (RdmaException heapIsFull) {
            heapRefused = true;
        }
    }

    private void enqueue(int slot, long payload) {
        int at = (head + filled++) % capacity;
        filledSlots[at] = slot;
        payloadLengths[at] = (int) payload;
    }

    /** Waits for a message and returns its length, or -1 after an orderly end. */
    public long peekLength(Duration limit) throws RdmaException {
        return peekLength(endpoint.device.deadlineAfter(limit));
    }

    private long peekLength(long deadlineNanos) throws RdmaException {
        if (!endpoint.monitor.await(mayStart, deadlineNanos)) {
            throw new RdmaException(Reason.TIMED_OUT, "no message came in time");
        }
        if (endpoint.isAborted() || (!hasData() && endpoint.failure().reason() != Reason.DISCONNECTED)) {
            throw endpoint.error();
        }
        if (!backlog.isEmpty()) {
            return backlog.peekLength();
        }
        if (filled == 0) {
            return -1;
        }
        return raw ? payloadLengths[head] : FragmentHeader.messageLength(headerOfOldest());
    }

    public long receive(MemorySegment target, Duration limit) throws RdmaException {
        long deadlineNanos = endpoint.device.deadlineAfter(limit);
        long length = peekLength(deadlineNanos);
        if (length < 0) {
            return length;
        }
        if (length > target.byteSize()) {
            throw new RdmaException(
                    Reason.MESSAGE_TOO_LONG,
                    "a message of " + length + " bytes does not fit a buffer of " + target.byteSize()
                            + "; it is kept, so receive again with a larger one");
        }
        long taken = backlog.isEmpty() ? takeFragment(target, 0) : backlog.takeFirst(target);
        onTaken();
        inMessage = true;
        try {
            while (taken < length) {
                awaitFurtherFragment(deadlineNanos);
                taken += backlog.isEmpty()
                        ? takeFragment(target, taken)
                        : backlog.takeFurther(target, taken, length - taken);
                onTaken();
            }
            return length;
        } finally {
            inMessage = false;
            if (taken < length) {
                endpoint.abort(
                        new Failure(Reason.CLOSED, "a receive gave up in mid-message, which ended the connection"));
            }
        }
    }

    private void awaitFurtherFragment(long deadlineNanos) throws RdmaException {
        if (!endpoint.monitor.await(mayContinue, deadlineNanos)) {
            throw new RdmaException(Reason.TIMED_OUT, "the rest of the message did not come in time");
        }
        if (!hasData() || endpoint.isAborted()) {
            throw endpoint.error();
        }
    }

    private void onTaken() {
        fragmentsTaken++;
        heapRefused = false;
    }

    private long takeFragment(MemorySegment target, long offset) {
        int length = payloadLengths[head];
        MemorySegment.copy(buffer, payloadOfOldest(), target, offset, length);
        releaseOldest();
        return length;
    }

    private long headerOfOldest() {
        return buffer.get(FragmentHeader.WORD, slots.offset(filledSlots[head]));
    }

    private long payloadOfOldest() {
        return slots.offset(filledSlots[head]) + slots.header();
    }

    private void releaseOldest() {
        int slot = filledSlots[head];
        head = (head + 1) % capacity;
        filled--;
        post(slot);
        if (!raw) {
            endpoint.sender.creditsOwed++;
        }
        // Unless the peer needs them to finish a message, credits wait for the end of the call, and so travel together.
        if (bytesDue > 0) {
            endpoint.sender.returnCreditsIfDue();
        }
    }
}
