package dev.verbena.roce.rc;

import dev.verbena.roce.wire.BthOpcode;
import dev.verbena.soft.SoftWorker;
import dev.verbena.soft.Timer;

/**
 * Serves two programs that take turns to Write to each other, as {@code ib_write_lat} does. Each polls only until its own Write has completed, and
 * then watches its memory, so nobody would read the answer from the socket.
 *
 * <p>If the program answers promptly, the ACK of the peer's Write therefore waits for that answer, and the peer's poll gets both. If an ACK comes
 * alone all the same, the background thread takes over at once. No ACK waits while this side has requests unacknowledged, so two ends never wait for each
 * other. Guarded by the worker's lock.
 */
final class WritePingPong {
    private final SoftWorker worker;
    private final Timer holdLimit;

    /** What the peer has sent since this side last posted. */
    private Received received = Received.OTHER;

    private long receivedAt;
    private boolean takesTurns;
    private boolean answersPromptly;

    WritePingPong(SoftWorker worker, Runnable sendAck) {
        this.worker = worker;
        holdLimit = worker.newTimer(() -> {
            answersPromptly = false;
            sendAck.run();
        });
    }

    void onRequest(BthOpcode opcode) {
        // Immediate data makes a completion, for which the program polls.
        boolean isUnseen = opcode.kind == BthOpcode.Kind.WRITE && opcode.lastHeader == BthOpcode.LastHeader.NONE;
        if (!isUnseen || received == Received.OTHER || received == Received.ONE_WRITE) {
            received = Received.OTHER;
            holdLimit.cancel();
        } else if (opcode.isLast) {
            received = Received.ONE_WRITE;
            receivedAt = worker.now();
        } else {
            received = Received.PART_OF_A_WRITE;
        }
    }

    void onPost() {
        takesTurns = received == Received.ONE_WRITE;
        answersPromptly = takesTurns && (holdLimit.isRunning() || worker.now() - receivedAt < RcQueuePair.PROMPT_NANOS);
        received = Received.NOTHING;
        holdLimit.cancel();
    }

    /** Returns whether an ACK that is due is to wait. Only for a queue pair with no request unacknowledged. */
    boolean holdsAck() {
        boolean holds = answersPromptly && received == Received.ONE_WRITE;
        if (holds) {
            holdLimit.startBy(receivedAt + RcQueuePair.PROMPT_NANOS);
        }
        return holds;
    }

    /** All this side's requests have just been acknowledged, so the program may stop polling. */
    void onAcknowledged() {
        if (takesTurns && received != Received.ONE_WRITE && received != Received.OTHER) {
            worker.beginSleep(false);
            worker.endSleep();
        }
    }

    void stop() {
        holdLimit.cancel();
    }

    private enum Received {
        NOTHING,
        PART_OF_A_WRITE,
        ONE_WRITE,
        OTHER
    }
}
