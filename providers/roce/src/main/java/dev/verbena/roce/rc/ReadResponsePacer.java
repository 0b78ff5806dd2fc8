package dev.verbena.roce.rc;

import dev.verbena.soft.SoftWorker;
import dev.verbena.soft.Timer;

/**
 * Limits the rate of the responses to long RDMA Reads, which no window covers. Pacing starts when a duplicate request shows a
 * loss. The rate halves at each further loss, and rises while there is none.
 */
final class ReadResponsePacer {
    private static final long TICK_NANOS = 1_000_000;
    private static final int UNLIMITED = 256;
    private static final int SLOWEST = 2;
    private static final int TICKS_TO_SPEED_UP = 16;

    private final SoftWorker worker;
    private final Timer nextTick;
    private int packetsPerTick = UNLIMITED;
    private int allowance;
    private int ticks;

    ReadResponsePacer(SoftWorker worker, Runnable resume) {
        this.worker = worker;
        nextTick = worker.newTimer(() -> {
            if (++ticks % TICKS_TO_SPEED_UP == 0) {
                packetsPerTick = Math.min(packetsPerTick + 1 + packetsPerTick / 8, UNLIMITED);
            }
            allowance = packetsPerTick;
            resume.run();
        });
    }

    void slowDown() {
        packetsPerTick = Math.max(packetsPerTick / 2, SLOWEST);
        allowance = packetsPerTick;
    }

    /** Returns whether a packet may go now. If not, {@code resume} is called when one may. */
    boolean tryAcquire() {
        if (packetsPerTick == UNLIMITED) {
            return true;
        }
        if (allowance > 0) {
            allowance--;
            return true;
        }
        nextTick.startBy(worker.now() + TICK_NANOS);
        return false;
    }

    void stop() {
        nextTick.cancel();
    }
}
