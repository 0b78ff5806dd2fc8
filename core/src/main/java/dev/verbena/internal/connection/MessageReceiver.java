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
import org.jspecify.annotations.Nullable;

/** The receiving half of a {@link Connection}: keeps receives posted, and joins fragments into messages. Guarded by the {@link CompletionMonitor}. */
public final class MessageReceiver {
    /** The longest message for which an array is allocated, on the word of its first fragment. */
    private static final int MAX_ARRAY = 64 << 20;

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

    private long newestLength;

    /** How much of the newest message has yet to arrive. */
    private long bytesDue;

    /** The messages that have begun to arrive, and of which the program has taken nothing. */
    private int untouched;

    /** Older than the backlog. */
    private @Nullable PartialMessage partial;

    private boolean inMessage;

    /** Whether the sender has given up the message that a thread is in. */
    private boolean dropped;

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
        mayContinue = () -> hasData() || dropped || peerClosed || lastReceiveSeen || endpoint.isAborted();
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
            untouched++;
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
        if (kind == FragmentHeader.FIRST && bytesDue > 0 && (header & FragmentHeader.DROPS_PREVIOUS) != 0) {
            dropNewest();
        }
        if (kind == FragmentHeader.FIRST && bytesDue == 0) {
            newestLength = FragmentHeader.messageLength(header);
            bytesDue = newestLength;
            untouched++;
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

    /** Forgets the incomplete message at the end of the queue, wherever its parts are by now. */
    private void dropNewest() {
        long inBacklog = newestLength - bytesDue;
        boolean beganInBuffers = false;
        while (filled > 0 && !beganInBuffers) {
            int last = (head + --filled) % capacity;
            long header = buffer.get(FragmentHeader.WORD, slots.offset(filledSlots[last]));
            beganInBuffers = FragmentHeader.kind(header) == FragmentHeader.FIRST;
            inBacklog -= payloadLengths[last];
            post(filledSlots[last]);
            endpoint.sender.creditsOwed++;
        }
        if (untouched == 0) {
            backlog.clear();
            dropPartial();
            dropped = inMessage;
        } else {
            untouched--;
            if (!beganInBuffers) {
                backlog.dropNewest(inBacklog);
            }
        }
        bytesDue = 0;
    }

    void dropPartial() {
        if (partial != null) {
            partial.release();
            partial = null;
        }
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
        if (partial != null) {
            return partial.length;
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
        long length;
        do {
            length = peekLength(deadlineNanos);
            if (length > target.byteSize()) {
                throw tooLong(length, "a buffer of " + target.byteSize());
            }
        } while (length >= 0 && !take(target, length, deadlineNanos));
        return length;
    }

    /** Receives a message into an array of its length, or returns null after an orderly end. */
    public byte @Nullable [] receive(Duration limit) throws RdmaException {
        long deadlineNanos = endpoint.device.deadlineAfter(limit);
        for (long length; (length = peekLength(deadlineNanos)) >= 0; ) {
            if (length > MAX_ARRAY) {
                throw tooLong(length, "the " + (MAX_ARRAY >> 20) + " MiB that receive() allocates");
            }
            PartialMessage message = partial != null ? partial : new PartialMessage(endpoint.device, length);
            byte[] array = message.toArray();
            MemorySegment target = MemorySegment.ofArray(array);
            if (partial == null) {
                // If this call gives up, the array itself is kept, so that needs no more of the heap.
                partial = message;
                message.size = takeFirst(target);
            }
            if (take(target, length, deadlineNanos)) {
                return array;
            }
        }
        return null;
    }

    private static RdmaException tooLong(long length, String room) {
        return new RdmaException(
                Reason.MESSAGE_TOO_LONG,
                "a message of " + length + " bytes does not fit " + room
                        + "; it is kept, so receive again with a larger buffer");
    }

    /** Takes the oldest message. Returns false if its sender gave it up meanwhile. */
    private boolean take(MemorySegment target, long length, long deadlineNanos) throws RdmaException {
        long taken = partial != null ? partial.size : takeFirst(target);
        boolean isWhole = false;
        inMessage = true;
        try {
            while (taken < length) {
                awaitFurtherFragment(deadlineNanos);
                if (dropped) {
                    return false;
                }
                taken += backlog.isEmpty()
                        ? takeFragment(target, taken)
                        : backlog.takeFurther(target, taken, length - taken);
                onTaken();
            }
            if (partial != null) {
                partial.copyTo(target);
                dropPartial();
            }
            isWhole = true;
            return true;
        } finally {
            inMessage = false;
            if (!isWhole && !dropped && !endpoint.isAborted()) {
                keep(target, taken, length);
            }
            dropped = false;
        }
    }

    private long takeFirst(MemorySegment target) {
        long taken = backlog.isEmpty() ? takeFragment(target, 0) : backlog.takeFirst(target);
        untouched--;
        onTaken();
        return taken;
    }

    /** Saves what a receive had taken when it gave up, so that the next one gets the whole message. */
    private void keep(MemorySegment target, long taken, long length) {
        try {
            if (partial == null) {
                partial = new PartialMessage(endpoint.device, length);
            }
            partial.save(target, taken);
        } catch (RdmaException | IllegalStateException | OutOfMemoryError e) {
            // The next receive would take the middle of this message for the start of one.
            dropPartial();
            endpoint.abort(new Failure(
                    Reason.CLOSED,
                    "a receive gave up in mid-message, and what it had taken could not be kept: " + e.getMessage()));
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
