package dev.verbena.sdp.stream;

/**
 * How much of what was sent is known to be in the peer's memory. It does no I/O.
 *
 * <p>On InfiniBand and RoCE, the completion of a Send proves that. On iWARP it only says that TCP has the bytes, and the proof is the
 * sequence number that the peer's messages acknowledge. Bytes are counted from the start of the {@link Outbox}'s ring.
 */
final class Delivery {
    private long sent;
    private int sentSequence;

    /** An earlier state of the two above. A writer that goes on cannot keep a flush from ending. */
    private long checkpoint;

    private int checkpointSequence;
    private long delivered;
    private int endSequence;
    private boolean hasSentEnd;
    private boolean hasDeliveredEnd;

    void onDataSent(int sequence, int count) {
        sent += count;
        sentSequence = sequence;
    }

    void onEndSent(int sequence) {
        endSequence = sequence;
        hasSentEnd = true;
    }

    /** Returns whether an acknowledgement must be asked for, to learn that so many bytes have arrived. */
    boolean needsRequest(long bytes) {
        return delivered < bytes && checkpoint < bytes && bytes <= sent;
    }

    void onRequestSent() {
        checkpoint = sent;
        checkpointSequence = sentSequence;
    }

    void onAcknowledged(int sequence) {
        if (sequence - sentSequence >= 0) {
            delivered = sent;
        } else if (sequence - checkpointSequence >= 0) {
            delivered = Math.max(delivered, checkpoint);
        }
        hasDeliveredEnd |= hasSentEnd && sequence - endSequence >= 0;
    }

    /** Takes a proof other than an acknowledgement. {@code all} says that it covers every message that was sent. */
    void onArrived(long bytes, boolean all) {
        delivered = all ? sent : Math.max(delivered, bytes);
        hasDeliveredEnd |= hasSentEnd && all;
    }

    long bytes() {
        return delivered;
    }

    boolean hasSentEnd() {
        return hasSentEnd;
    }

    boolean hasDeliveredEnd() {
        return hasDeliveredEnd;
    }
}
