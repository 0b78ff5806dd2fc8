package dev.verbena.iwarp;

import dev.verbena.Status;
import dev.verbena.soft.SoftQueuePair;
import dev.verbena.spi.WorkRequest;
import org.jspecify.annotations.Nullable;

/**
 * Our Read and Atomic Requests that await a response, at most ORD of them. A Send or Write completes once TCP has taken it and all
 * earlier work requests are complete, so the oldest incomplete work request is the oldest of these.
 */
final class OutboundReadQueue {
    private final SoftQueuePair queuePair;

    /** How many work requests of the send queue are transmitted in full. */
    private long sendsTransmitted;

    private int answered;
    private boolean readyToReceiveDue;

    OutboundReadQueue(SoftQueuePair queuePair, boolean startsWithRead) {
        this.queuePair = queuePair;
        this.sendsTransmitted = queuePair.sendsCompleted();
        this.readyToReceiveDue = startsWithRead;
    }

    /**
     * Returns the STag under which a Read's data comes back. It is in no table: it is good only for the response to that
     * Read, so the target of a Read is never open to the peer's Writes.
     */
    static int sinkKey(int msn) {
        return msn << 8 | 1;
    }

    /** Undoes {@link #sinkKey}, which keeps 24 bits. */
    static int msnOfSink(int key, int near) {
        return near + ((key - sinkKey(near)) >> 8);
    }

    /** Returns the MSN of the oldest request that has no answer. */
    int oldestMsn() {
        return answered + 1;
    }

    boolean isWaiting() {
        return readyToReceiveDue || queuePair.sendsCompleted() < sendsTransmitted;
    }

    /** Returns the oldest request that awaits a response, or null if there is none or it is the RTR message. */
    @Nullable
    WorkRequest oldest() {
        return isWaiting() && !readyToReceiveDue ? queuePair.sends().at(queuePair.sendsCompleted()) : null;
    }

    void onAnswered() {
        answered++;
        if (readyToReceiveDue) {
            readyToReceiveDue = false;
        } else {
            queuePair.completeSend(Status.SUCCESS);
        }
        onTransmitted(sendsTransmitted);
    }

    /** Notes that all work requests before {@code sequence} are transmitted, and completes those that need no response. */
    void onTransmitted(long sequence) {
        sendsTransmitted = sequence;
        while (queuePair.sendsCompleted() < sendsTransmitted
                && !queuePair.sends().at(queuePair.sendsCompleted()).opcode().isReadOrAtomic()) {
            queuePair.completeSend(Status.SUCCESS);
        }
    }

    /** Returns the request that awaits an answer under this MSN, if any does. */
    @Nullable
    WorkRequest withMsn(int msn) {
        int next = oldestMsn() + (readyToReceiveDue ? 1 : 0);
        for (long sequence = queuePair.sendsCompleted(); sequence < sendsTransmitted; sequence++) {
            WorkRequest request = queuePair.sends().at(sequence);
            if (request.opcode().isReadOrAtomic() && next++ == msn) {
                return request;
            }
        }
        return null;
    }
}
