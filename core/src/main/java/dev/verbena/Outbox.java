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
    private final MemorySegment controlPiece = MemorySegment.ofArray(new byte[Piece.HEADER]);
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
    private boolean isShutDown;
    private boolean closePosted;
    private boolean closeInFlight;

    // These count the pieces of messages.
    private long piecesSent;
    private long piecesLeft;
    private long piecesArrived;

    /** A send gave up in mid-message, so the messages have no orderly end. */
    private boolean truncated;

    Outbox(Endpoint endpoint, Endpoint.Slots slots, ConnectionOptions options) {
        this.endpoint = endpoint;
        this.slots = slots;
        sends = endpoint.queuePair.sendQueue();
        raw = options.raw;
        pieceSize = options.receiveSize;
        returnCreditsAt = Math.ceilDiv(options.receives, 2);
        mayContinue = () -> isShutDown || endpoint.hasEnded() || hasRoom();
        mayStart = () -> isShutDown || endpoint.hasEnded() || (!inMessage && hasRoom());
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
            truncated = sent < length;
            if (truncated && !isShutDown) {
                endpoint.abort(new Failure(Reason.CLOSED, "a send gave up in mid-message, which ended the connection"));
            }
        }
    }

    private void awaitRoom(BooleanSupplier room, long deadlineNanos) throws RdmaException {
        if (!endpoint.monitor.await(room, deadlineNanos)) {
            throw new RdmaException(Reason.TIMED_OUT, "the peer did not take the earlier messages in time");
        }
        endpoint.requireAlive();
        if (isShutDown) {
            throw new RdmaException(Endpoint.CLOSED);
        }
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
        StagedSend staged = sends.send(Endpoint.MESSAGE, slots.region(), at, slots.header() + length);
        if (isOutOfCredits()) {
            // Wakes the peer's BacklogFiller.
            staged.solicited();
        }
        piecesSent++;
        nextSlot = (nextSlot + 1) % slots.count();
        slotsInFlight++;
        return length;
    }

    /** Takes credits back from the peer. Returns false if it returned more than it had. */
    boolean onCredits(int returned) {
        credits += returned;
        if (credits > peerReceives) {
            return false;
        }
        onArrived(piecesSent - (peerReceives - credits));
        return true;
    }

    boolean isOutOfCredits() {
        return !raw && credits == 0;
    }

    int creditsOwed() {
        return creditsOwed;
    }

    /** Notes that a receive which held data is posted again. */
    void oweCredit() {
        creditsOwed++;
        returnCreditsIfDue();
    }

    private void returnCreditsIfDue() {
        if (creditsOwed >= returnCreditsAt
                && creditPiecesInFlight < MAX_CREDIT_PIECES
                && !closePosted
                && !endpoint.hasEnded()) {
            sendControl(Endpoint.CREDITS, Piece.CREDITS_ONLY, creditsOwed);
            creditsOwed = 0;
            creditPiecesInFlight++;
        }
    }

    private void sendControl(long id, int kind, int returned) {
        controlPiece.set(Piece.WORD, 0, Piece.header(kind, returned, 0));
        sends.sendInline(id, controlPiece, 0, Piece.HEADER);
        sends.flush();
    }

    /** Fails every send from now on, those that wait included. */
    void shutDown() {
        isShutDown = true;
    }

    /** Posts the close piece unless a message is incomplete, and returns whether it did. */
    boolean postClose() {
        if (inMessage || truncated) {
            return false;
        }
        sendControl(Endpoint.CLOSE, Piece.CLOSE, creditsOwed + endpoint.inbox.piecesInBuffers());
        closePosted = true;
        closeInFlight = true;
        return true;
    }

    boolean isCloseInFlight() {
        return closeInFlight;
    }

    void onCompletion(long id, Status status) {
        if (id == Endpoint.MESSAGE) {
            slotsInFlight--;
            piecesLeft += status == Status.SUCCESS ? 1 : 0;
            if (endpoint.acknowledgesCompletions) {
                onArrived(piecesLeft);
            }
        } else if (id == Endpoint.CLOSE) {
            closeInFlight = false;
        } else {
            creditPiecesInFlight--;
            returnCreditsIfDue();
        }
    }

    long piecesSent() {
        return piecesSent;
    }

    /** Notes that the first so many pieces are in the peer's buffers, or have been taken from there. */
    void onArrived(long pieces) {
        piecesArrived = Math.max(piecesArrived, pieces);
    }

    boolean haveArrived(long pieces) {
        return piecesArrived >= pieces;
    }

    boolean haveLeft(long pieces) {
        return piecesLeft >= pieces;
    }
}
