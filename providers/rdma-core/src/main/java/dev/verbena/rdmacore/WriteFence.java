package dev.verbena.rdmacore;

import dev.verbena.Opcode;
import dev.verbena.spi.WorkQueue;
import dev.verbena.spi.WorkRequest;

/**
 * Holds a fenced Write back until the Reads before it have completed. cxgb4's library drops that flag on a Write (c4iw_post_send),
 * so the Write could send bytes that a Read has not yet delivered. Thread-safe: one thread posts, and another may poll.
 */
final class WriteFence {
    private static final long NONE = -1;

    private final WorkQueue queue;

    /** The sequence number of the last Read that was posted, until it completes. */
    private long lastRead = NONE;

    private boolean isHolding;

    WriteFence(WorkQueue queue) {
        this.queue = queue;
    }

    /** Returns the first of these requests that must wait, or {@code end}. The caller posts those before it. */
    synchronized long admit(long first, long end) {
        for (long sequence = first; sequence < end; sequence++) {
            WorkRequest request = queue.at(sequence);
            if (request.opcode() == Opcode.READ) {
                lastRead = sequence;
            } else if (request.opcode() == Opcode.WRITE && request.isFenced() && lastRead != NONE) {
                isHolding = true;
                return sequence;
            }
        }
        return end;
    }

    /** Returns whether a Write can now be posted. */
    synchronized boolean onReadCompleted(long sequence) {
        boolean frees = sequence == lastRead && isHolding;
        if (sequence == lastRead) {
            reset();
        }
        return frees;
    }

    synchronized void reset() {
        lastRead = NONE;
        isHolding = false;
    }
}
