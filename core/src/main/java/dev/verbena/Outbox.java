package dev.verbena;

import java.lang.foreign.MemorySegment;
import java.util.function.BooleanSupplier;

/** The sending half of a {@link Connection}: cuts messages into pieces, and spends and returns credits. */
final class Outbox {
    /** More than the peer can have unprocessed, since a completion here may lag behind. */
    static final int MAX_CREDIT_PIECES = 2 * Piece.SPARE_RECEIVES;

    private static final int BUFFER_BYTES = 16 * 1024;

    private final Endpoint endpoint;
    private final Endpoint.Slots slots;
    private final SendQueue sends;
    private final boolean raw;
    private final int returnCreditsAt;
    private final MemorySegment creditPiece = MemorySegment.ofArray(new byte[Piece.HEADER]);
    private final BooleanSupplier mayStart;
    private final BooleanSupplier mayContinue;

    private int pieceSize;
    private int peerReceives;
    private int credits;
    private int creditsOwed;
    private int creditPiecesInFlight;
    private int nextSlot;
    private int slotsInFlight;
    private boolean inMessage;
    private long messagesSent;

    Outbox(Endpoint endpoint, Endpoint.Slots slots, ConnectionOptions options) {
        this.endpoint = endpoint;
        this.slots = slots;
        sends = endpoint.queuePair.sendQueue();
        raw = options.raw;
        pieceSize = options.receiveSize;
        returnCreditsAt = Math.ceilDiv(options.receives, 2);
        mayStart = () -> endpoint.hasEnded() || (!inMessage && hasRoom());
        mayContinue = () -> endpoint.hasEnded() || hasRoom();
    }

    static int slotsFor(int size) {
        return Math.clamp(BUFFER_BYTES / size, 2, 16);
    }

    void onGreeting(Greeting greeting) {
        peerReceives = greeting.receives;
        credits = greeting.receives;
        pieceSize = Math.min(pieceSize, greeting.receiveSize);
    }

    void send(MemorySegment source, long offset, long length, long deadlineNanos) throws RdmaException {
        long longest = raw ? pieceSize : Integer.MAX_VALUE;
        if (length > longest) {
            throw new LimitExceededException(
                    Limit.MESSAGE_SIZE,
                    length,
                    longest,
                    "the connection",
                    raw ? "raise the size in ConnectionOptions.withReceives" : "move it by RDMA Read or Write");
        }
        awaitRoom(mayStart, deadlineNanos);
        long sent = stagePiece(Piece.FIRST, source, offset, length);
        inMessage = true;
        messagesSent++;
        try {
            while (sent < length) {
                if (!hasRoom()) {
                    sends.flush();
                    awaitRoom(mayContinue, deadlineNanos);
                }
                sent += stagePiece(Piece.FURTHER, source, offset + sent, length - sent);
            }
            sends.flush();
        } finally {
            inMessage = false;
            if (sent < length) {
                endpoint.abort(new Failure(Reason.CLOSED, "a send gave up in mid-message, which ended the connection"));
            }
        }
    }

    private void awaitRoom(BooleanSupplier room, long deadlineNanos) throws RdmaException {
        if (!endpoint.monitor.await(room, deadlineNanos)) {
            throw new RdmaException(Reason.TIMED_OUT, "the peer did not take the earlier messages in time");
        }
        endpoint.requireAlive();
    }

    private boolean hasRoom() {
        return slotsInFlight < slots.count() && (raw || credits > 0);
    }

    private long stagePiece(int kind, MemorySegment source, long offset, long remaining) {
        long length = Math.min(remaining, pieceSize);
        long at = slots.offset(nextSlot);
        MemorySegment buffer = slots.region().segment();
        MemorySegment.copy(source, offset, buffer, at + slots.header(), length);
        if (!raw) {
            buffer.set(Piece.WORD, at, Piece.header(kind, creditsOwed, kind == Piece.FIRST ? remaining : 0));
            creditsOwed = 0;
            credits--;
        }
        sends.send(Endpoint.MESSAGE, slots.region(), at, slots.header() + length);
        nextSlot = (nextSlot + 1) % slots.count();
        slotsInFlight++;
        return length;
    }

    /** Takes credits back from the peer. Returns false if it returned more than it had. */
    boolean onCredits(int returned) {
        credits += returned;
        return credits <= peerReceives;
    }

    /** Notes that a receive which held data is posted again. */
    void oweCredit() {
        creditsOwed++;
        returnCreditsIfDue();
    }

    private void returnCreditsIfDue() {
        if (creditsOwed >= returnCreditsAt && creditPiecesInFlight < MAX_CREDIT_PIECES && !endpoint.hasEnded()) {
            creditPiece.set(Piece.WORD, 0, Piece.header(Piece.CREDITS_ONLY, creditsOwed, 0));
            sends.sendInline(Endpoint.CREDITS, creditPiece, 0, Piece.HEADER);
            sends.flush();
            creditsOwed = 0;
            creditPiecesInFlight++;
        }
    }

    /** Posts an abort, and returns whether it did. */
    boolean announceAbort() {
        if (raw || sends.available() == 0 || endpoint.queuePair.state() != QueuePairState.READY_TO_SEND) {
            return false;
        }
        creditPiece.set(Piece.WORD, 0, Piece.header(Piece.ABORT, 0, 0));
        sends.sendInline(Endpoint.UNREPORTED, creditPiece, 0, Piece.HEADER);
        sends.flush();
        return true;
    }

    void onCompletion(long id) {
        if (id == Endpoint.MESSAGE) {
            slotsInFlight--;
        } else {
            creditPiecesInFlight--;
            returnCreditsIfDue();
        }
    }

    long messagesSent() {
        return messagesSent;
    }

    boolean isDrained() {
        return slotsInFlight == 0;
    }
}
