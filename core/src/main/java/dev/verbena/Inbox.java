package dev.verbena;

import java.lang.foreign.MemorySegment;
import java.util.function.BooleanSupplier;

/** The receiving half of a {@link Connection}: keeps receives posted, and joins pieces into messages. */
final class Inbox {
    private final Endpoint endpoint;
    private final Endpoint.Slots slots;
    private final MemorySegment buffer;
    private final ReceiveQueue receives;
    private final boolean raw;
    private final int capacity;
    private final int receiveLength;
    private final BooleanSupplier mayStart;
    private final BooleanSupplier mayContinue;

    // A ring of the pieces that wait to be taken.
    private final int[] filledSlots;
    private final int[] payloadLengths;
    private int head;
    private int filled;

    /** How much of the newest message has yet to arrive. */
    private long bytesDue;

    private boolean inMessage;
    private boolean lastReceiveSeen;
    private boolean peerAborted;

    Inbox(Endpoint endpoint, Endpoint.Slots slots, ConnectionOptions options) {
        this.endpoint = endpoint;
        this.slots = slots;
        buffer = slots.region().segment();
        receives = endpoint.queuePair.receiveQueue();
        raw = options.raw;
        capacity = options.receives;
        receiveLength = slots.header() + options.receiveSize;
        filledSlots = new int[capacity];
        payloadLengths = new int[capacity];
        mayContinue = () -> filled > 0 || lastReceiveSeen || endpoint.isAborted();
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
        } else if (!acceptPiece(slot, length - Piece.HEADER)) {
            endpoint.abortSilently(new Failure(Reason.PROTOCOL_ERROR, "the peer broke the rules of flow control"));
        }
    }

    private boolean acceptPiece(int slot, long payload) {
        long header = buffer.get(Piece.WORD, slots.offset(slot));
        if (payload < 0 || !endpoint.outbox.onCredits(Piece.credits(header))) {
            return false;
        }
        int kind = Piece.kind(header);
        if (kind == Piece.CREDITS_ONLY || kind == Piece.ABORT) {
            peerAborted |= kind == Piece.ABORT;
            post(slot);
            return payload == 0;
        }
        if (kind == Piece.FIRST && bytesDue == 0) {
            bytesDue = Piece.messageLength(header);
        } else if (kind != Piece.FURTHER || bytesDue == 0 || payload == 0) {
            return false;
        }
        bytesDue -= payload;
        if (bytesDue < 0 || bytesDue + payload > Integer.MAX_VALUE || filled == capacity) {
            return false;
        }
        enqueue(slot, payload);
        return true;
    }

    boolean hasPeerAborted() {
        return peerAborted;
    }

    private void enqueue(int slot, long payload) {
        int at = (head + filled++) % capacity;
        filledSlots[at] = slot;
        payloadLengths[at] = (int) payload;
    }

    /** Waits for a message and returns its length, or -1 after an orderly end. */
    long peekLength(long deadlineNanos) throws RdmaException {
        if (!endpoint.monitor.await(mayStart, deadlineNanos)) {
            throw new RdmaException(Reason.TIMED_OUT, "no message came in time");
        }
        if (endpoint.isAborted() || (filled == 0 && endpoint.failure().reason() != Reason.DISCONNECTED)) {
            throw endpoint.error();
        }
        if (filled == 0) {
            return -1;
        }
        return raw
                ? payloadLengths[head]
                : Piece.messageLength(buffer.get(Piece.WORD, slots.offset(filledSlots[head])));
    }

    long receive(MemorySegment target, long deadlineNanos) throws RdmaException {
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
        long taken = takePiece(target, 0);
        inMessage = true;
        try {
            while (taken < length) {
                awaitFurtherPiece(deadlineNanos);
                taken += takePiece(target, taken);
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

    private void awaitFurtherPiece(long deadlineNanos) throws RdmaException {
        if (!endpoint.monitor.await(mayContinue, deadlineNanos)) {
            throw new RdmaException(Reason.TIMED_OUT, "the rest of the message did not come in time");
        }
        if (filled == 0 && endpoint.failure().reason() == Reason.DISCONNECTED) {
            throw new RdmaException(Reason.CONNECTION_LOST, "the peer disconnected in mid-message");
        }
        if (filled == 0 || endpoint.isAborted()) {
            throw endpoint.error();
        }
    }

    private long takePiece(MemorySegment target, long offset) {
        int slot = filledSlots[head];
        int length = payloadLengths[head];
        MemorySegment.copy(buffer, slots.offset(slot) + slots.header(), target, offset, length);
        head = (head + 1) % capacity;
        filled--;
        post(slot);
        if (!raw) {
            endpoint.outbox.oweCredit();
        }
        return length;
    }
}
