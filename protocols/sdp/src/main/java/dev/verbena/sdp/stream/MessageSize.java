package dev.verbena.sdp.stream;

/**
 * How long a message may be, and when to ask the peer for other receives by a ChRcvBuf. It does no I/O. Guarded by its
 * {@link SdpConnection}'s lock.
 *
 * <p>Longer receives are asked for as soon as data queues up, and used once the peer has acknowledged them. Shorter ones are asked for at a
 * {@link #review} that finds the longer unneeded, and used at once. The peer cannot take back the receives that it has posted, so this side then uses
 * them up with empty messages.
 */
final class MessageSize {
    /** Longer receives pay once the unsent data would fill more than so many. */
    private static final int MESSAGES_TO_GROW = 4;

    private final int peersBuffers;

    /** The size of the peer's greeting, below which it is never asked to go. */
    private final int initial;

    private int size;

    /** What to ask for next, or 0. */
    private int request;

    // Of the last request.
    private int asked;
    private int askedSequence;
    private boolean hasAsked;
    private boolean isAnswered = true;
    private boolean isShrinking;

    /** How many messages are still needed to use up the peer's longer receives. */
    private int fillers;

    /** The most unsent bytes since the last review. */
    private int peakBacklog;

    MessageSize(HelloHeader peer) {
        peersBuffers = peer.buffers();
        initial = Math.min(peer.receiveSize(), ReceiveSlots.LONG);
        size = initial;
        asked = initial;
    }

    /** Returns how many bytes of data a message may carry. */
    int payload() {
        return size - Bsdh.BYTES;
    }

    /** Notes how many bytes wait to be sent. */
    void onBacklog(int bytes) {
        if (bytes > peakBacklog) {
            peakBacklog = bytes;
            int wanted = sizeFor(bytes);
            request = wanted > size && wanted > asked ? wanted : wanted > request ? 0 : request;
        }
    }

    private int sizeFor(int backlog) {
        int wanted = fits(backlog, ReceiveSlots.SHORT)
                ? ReceiveSlots.SHORT
                : fits(backlog, ReceiveSlots.MEDIUM) ? ReceiveSlots.MEDIUM : ReceiveSlots.LONG;
        return Math.max(initial, wanted);
    }

    private static boolean fits(int backlog, int size) {
        return backlog <= MESSAGES_TO_GROW * (size - Bsdh.BYTES);
    }

    /** Returns whether the peer has been asked for more than it started with. */
    boolean needsReview() {
        return asked > initial;
    }

    /** Asks for the size that the time since the last review has needed, if that is less than before, or if the peer has refused it. */
    void review(int backlog) {
        int wanted = sizeFor(Math.max(peakBacklog, backlog));
        request = wanted < asked || (wanted > size && (isAnswered || wanted > asked)) ? wanted : 0;
        peakBacklog = 0;
    }

    /** Returns the size for a ChRcvBuf that should be sent, or 0. */
    int request() {
        return request;
    }

    void onRequestSent(int sequence) {
        isShrinking = request < asked;
        size = Math.min(size, request);
        asked = request;
        askedSequence = sequence;
        hasAsked = true;
        isAnswered = false;
        request = 0;
    }

    boolean hasAsked() {
        return hasAsked;
    }

    /**
     * Takes a ChRcvBufAck, and returns whether the peer has changed its size on request. One that left before the last request arrived is out of
     * date.
     */
    boolean onAcknowledged(int granted, int mseqAck) {
        if (!isAnswered && mseqAck - askedSequence < 0) {
            return false;
        }
        boolean isResized = !isAnswered && (isShrinking ? granted <= asked : granted > size);
        if (isResized && isShrinking) {
            fillers = peersBuffers - 1;
        }
        size = Math.min(granted, ReceiveSlots.LONG);
        isAnswered = true;
        return isResized;
    }

    /** Returns whether an empty message should be sent, to use up a long receive. */
    boolean needsFiller() {
        return fillers > 0;
    }

    void onMessageSent() {
        if (fillers > 0) {
            fillers--;
        }
    }
}
