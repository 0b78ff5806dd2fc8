package dev.verbena.sdp.stream;

import dev.verbena.RemoteRegion;
import org.jspecify.annotations.Nullable;

/**
 * Written data that is not yet known to be in the peer's memory: bytes in a ring, followed by at most one buffer of the caller's that a
 * SrcAvail advertises. It does no I/O. Guarded by its {@link SdpConnection}'s lock.
 *
 * <p>On InfiniBand and RoCE, the completion of a Send proves delivery. On iWARP it only says that TCP has the bytes, and the proof is the
 * sequence number that the peer's messages acknowledge.
 */
final class SendBuffer {
    private final SendRing ring;

    /** The total of the ring's bytes that the peer is known to have. */
    long delivered;

    @Nullable
    SrcAvail srcAvail;

    /** Whether nothing more may be written. */
    boolean isShut;

    /** Whether the stream ends behind these bytes. One that is shut and does not end is reset. */
    boolean ends;

    /** How many bytes must reach the peer even if its program does not read. */
    long flushed;

    boolean hasSentDisConn;
    private boolean hasDeliveredDisConn;
    private int disConnSequence;
    private int postedSequence;

    /** An earlier state of {@link SendRing#posted} and its sequence number. A writer that goes on cannot keep a flush from ending. */
    private long checkpoint;

    private int checkpointSequence;

    SendBuffer(SendRing ring) {
        this.ring = ring;
    }

    void shut(boolean withEnd) {
        isShut = true;
        ends |= withEnd;
        flushed = ring.written;
    }

    void onDataSent(int sequence) {
        postedSequence = sequence;
    }

    boolean owesDisConn() {
        return ends && !hasSentDisConn;
    }

    void onDisConnSent(int sequence) {
        disConnSequence = sequence;
        hasSentDisConn = true;
    }

    /** Returns whether an acknowledgement must be asked for, to learn that the flushed bytes have arrived. */
    boolean needsRequest() {
        return !ends && delivered < flushed && checkpoint < flushed && flushed <= ring.posted;
    }

    void onRequestSent() {
        checkpoint = ring.posted;
        checkpointSequence = postedSequence;
    }

    void onAcknowledged(int sequence) {
        if (sequence - postedSequence >= 0) {
            delivered = ring.posted;
        } else if (sequence - checkpointSequence >= 0) {
            delivered = Math.max(delivered, checkpoint);
        }
        hasDeliveredDisConn |= hasSentDisConn && sequence - disConnSequence >= 0;
    }

    /** Takes a proof other than an acknowledgement. {@code all} says that it covers every message that was sent. */
    void onArrived(long bytes, boolean all) {
        delivered = all ? ring.posted : Math.max(delivered, bytes);
        hasDeliveredDisConn |= hasSentDisConn && all;
    }

    /** Returns whether the peer has so many bytes of the ring, and the end if there is one. */
    boolean hasDelivered(long bytes) {
        return delivered >= bytes && (!ends || hasDeliveredDisConn);
    }

    boolean isFlushed() {
        return hasDelivered(flushed);
    }

    boolean hasUndeliveredData() {
        return delivered < ring.written;
    }

    /** A buffer that the peer may Read. Its first byte goes inline in the SrcAvail. */
    static final class SrcAvail {
        final RemoteRegion buffer;
        final byte first;
        int sequence;

        /** 0 until it is advertised. */
        int taken;

        boolean isCancelled;
        boolean isDeclined;

        SrcAvail(RemoteRegion buffer, byte first) {
            this.buffer = buffer;
            this.first = first;
        }

        boolean isOver() {
            return isDeclined || taken == buffer.length();
        }
    }
}
