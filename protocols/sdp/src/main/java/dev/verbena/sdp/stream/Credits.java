package dev.verbena.sdp.stream;

import java.net.ProtocolException;

/**
 * SDP's credit-based flow control: whether this side may send, and when it owes a credit update. It does no I/O.
 *
 * <p>The last credit goes only to an update that gives the peer more than it had. So the two are never both without one.
 */
final class Credits {
    static final int FOR_DATA = 3;
    static final int FOR_CONTROL = 2;

    private int sent;
    private int received;
    private int acknowledged;
    private int lastAcknowledgementSent;

    /** The highest sequence numbers that this side may send, and that the peer was told it may. */
    private int limit;

    private int peersLimit;
    private int posted;

    /** Whether a receive was posted, since the last message, for another reason than an update. */
    private boolean hasRepostedNonUpdate;

    Credits(int ownBuffers, int peersBuffers) {
        posted = ownBuffers;
        peersLimit = ownBuffers;
        limit = peersBuffers;
    }

    int available() {
        return limit - sent;
    }

    /** Returns whether so many receives hold unread data that the peer can send no more of it. */
    boolean isFull() {
        return posted < FOR_DATA;
    }

    boolean owesAcknowledgement() {
        return received != lastAcknowledgementSent;
    }

    /** Spends a credit. */
    Bsdh next(int kind, int length) {
        peersLimit = received + posted;
        hasRepostedNonUpdate = false;
        lastAcknowledgementSent = received;
        return new Bsdh(kind, posted, length, ++sent, received);
    }

    void take(Bsdh header) throws ProtocolException {
        Bsdh.require(header.mseq() == received + 1, "a message is out of sequence");
        Bsdh.require(peersLimit - header.mseq() >= 0, "a message came without a credit");
        Bsdh.require(
                header.mseqAck() - acknowledged >= 0 && sent - header.mseqAck() >= 0,
                "a message acknowledges what was not sent");
        Bsdh.require(header.mseqAck() + header.bufs() - sent >= 0, "a message takes back credits that are spent");
        received++;
        posted--;
        acknowledged = header.mseqAck();
        limit = acknowledged + header.bufs();
    }

    void onPosted(boolean heldOnlyAnUpdate) {
        posted++;
        hasRepostedNonUpdate |= !heldOnlyAnUpdate;
    }

    /** Returns whether to send a message for its credits alone. */
    boolean wantsUpdate() {
        int believed = peersLimit - received;
        // Two sides that are both full would otherwise answer each other's updates for ever.
        boolean echoes = !hasRepostedNonUpdate && believed > 0 && posted <= FOR_DATA && available() <= FOR_DATA;
        return available() > 0 && posted > believed && (believed < FOR_DATA || 2 * posted > 3 * believed) && !echoes;
    }
}
