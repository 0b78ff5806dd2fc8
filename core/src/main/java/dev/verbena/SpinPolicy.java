package dev.verbena;

import dev.verbena.spi.Scheduler;

/**
 * Says how long a thread that finds no work should go on polling. Any thread may use it. It only steers the polling, so a lost update does no harm.
 *
 * <p>Polling pays while work comes often, so this keeps a running mean of the gaps between work. A thread that must not {@linkplain #yields yield} spins only
 * briefly.
 */
final class SpinPolicy {
    /** The idle limit in spins. It outlasts the waking of a peer that has parked, or else both ends would park for every message. */
    private static final int IDLE_SPINS = 5;

    /** The weight of the past in {@link #meanGapNanos}, and the longest gap that counts, in units of the idle limit. */
    private static final int GAP_HISTORY = 8;

    private static final int LONGEST_GAP = 4;

    final YieldPolicy yields;

    private final long idleLimitNanos;
    private final long contendedLimitNanos;
    private volatile long meanGapNanos;

    // When the last poller ran out of work, for the first thread that wakes after that to measure the gap.
    private volatile long idleSinceNanos;
    private volatile boolean isIdle;

    SpinPolicy(Scheduler scheduler) {
        this(scheduler.spinNanos(), Runtime.getRuntime().availableProcessors(), scheduler.nanoTime());
    }

    SpinPolicy(long spinNanos, int cores, long now) {
        yields = new YieldPolicy(now);
        idleLimitNanos = IDLE_SPINS * spinNanos;
        // On one core, no peer can answer a thread that keeps the core.
        contendedLimitNanos = cores > 1 ? spinNanos : 0;
    }

    /** Returns whether work has lately come often enough for polling to pay. */
    boolean isBusy() {
        return meanGapNanos < idleLimitNanos;
    }

    /** Returns how long to poll without finding work. */
    long limitNanos(long now) {
        return !isBusy() ? 0 : yields.mayYield(now) ? idleLimitNanos : contendedLimitNanos;
    }

    /** Notes a time in which there was no work. */
    void onGap(long nanos) {
        long mean = meanGapNanos;
        meanGapNanos = mean + (Math.min(nanos, LONGEST_GAP * idleLimitNanos) - mean) / GAP_HISTORY;
    }

    /** Notes that a poller has given up. The gap goes on until {@link #onWoken}. */
    void onIdle(long sinceNanos) {
        idleSinceNanos = sinceNanos;
        isIdle = true;
    }

    void onWoken(Scheduler clock) {
        if (isIdle) {
            isIdle = false;
            onGap(clock.nanoTime() - idleSinceNanos);
        }
    }
}
