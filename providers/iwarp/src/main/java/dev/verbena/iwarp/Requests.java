package dev.verbena.iwarp;

import dev.verbena.Status;
import dev.verbena.soft.SoftQueuePair;
import dev.verbena.spi.WorkRequest;
import org.jspecify.annotations.Nullable;

/**
 * Our Read and Atomic Requests that await an answer. Sends and Writes complete as soon as they have left and nothing is
 * before them, so the oldest incomplete send is the oldest of these.
 */
final class Requests {
    private final SoftQueuePair queuePair;

    /** How many requests of the send queue have left in full. */
    private long sendsLeft;

    private int answered;
    private boolean readyToReceiveDue;

    Requests(SoftQueuePair queuePair, boolean startsWithRead) {
        this.queuePair = queuePair;
        this.sendsLeft = queuePair.sendsCompleted();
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
        return readyToReceiveDue || queuePair.sendsCompleted() < sendsLeft;
    }

    /** Returns null if there is none, or if it is the ready-to-receive message. */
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
        onLeft(sendsLeft);
    }

    /** Completes what it can, given that all sends before {@code sequence} have left. */
    void onLeft(long sequence) {
        sendsLeft = sequence;
        while (queuePair.sendsCompleted() < sendsLeft
                && !queuePair.sends().at(queuePair.sendsCompleted()).opcode().isReadOrAtomic()) {
            queuePair.completeSend(Status.SUCCESS);
        }
    }

    /** Returns the request that awaits an answer under this MSN, if any does. */
    @Nullable
    WorkRequest withMsn(int msn) {
        int next = oldestMsn() + (readyToReceiveDue ? 1 : 0);
        for (long sequence = queuePair.sendsCompleted(); sequence < sendsLeft; sequence++) {
            WorkRequest request = queuePair.sends().at(sequence);
            if (request.opcode().isReadOrAtomic() && next++ == msn) {
                return request;
            }
        }
        return null;
    }
}
