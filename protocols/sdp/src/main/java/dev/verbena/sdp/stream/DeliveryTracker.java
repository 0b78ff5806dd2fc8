package dev.verbena.sdp.stream;

/**
 * How much of what was sent is known to be in the peer's memory. It does no I/O.
 *
 * <p>On InfiniBand and RoCE, the completion of a Send proves that. On iWARP it only says that TCP has the bytes, and the proof is the
 * sequence number that the peer's messages acknowledge. Bytes are counted from the start of the {@link SendBuffer}'s ring.
 */
final class DeliveryTracker {
    private long sent;
    private int sentSequence;

    /** An earlier state of the two above. A writer that goes on cannot keep a flush from ending. */
    private long checkpoint;

    private int checkpointSequence;
    private long delivered;
    private int disConnSequence;
    private boolean hasSentDisConn;
    private boolean hasDeliveredDisConn;

    void onDataSent(int sequence, int count) {
        sent += count;
        sentSequence = sequence;
    }

    void onDisConnSent(int sequence) {
        disConnSequence = sequence;
        hasSentDisConn = true;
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
        hasDeliveredDisConn |= hasSentDisConn && sequence - disConnSequence >= 0;
    }

    /** Takes a proof other than an acknowledgement. {@code all} says that it covers every message that was sent. */
    void onArrived(long bytes, boolean all) {
        delivered = all ? sent : Math.max(delivered, bytes);
        hasDeliveredDisConn |= hasSentDisConn && all;
    }

    long bytes() {
        return delivered;
    }

    boolean hasSentDisConn() {
        return hasSentDisConn;
    }

    boolean hasDeliveredDisConn() {
        return hasDeliveredDisConn;
    }
}
