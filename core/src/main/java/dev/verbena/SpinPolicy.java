package dev.verbena;

import dev.verbena.spi.Scheduler;

/**
 * Says how long a thread that finds no work should go on polling, and whether it should yield its core meanwhile. Any thread may use it. It only
 * steers the polling, so a lost update does no harm.
 *
 * <p>Polling pays while work comes often, so this keeps a running mean of the gaps between work.
 *
 * <p>Yielding lets a peer run that waits for the same core. But if a busy process waits too, each yield hands that process a whole time slice. So
 * once yields have been slow twice in a row, the cores count as contended for a while. A poller then spins briefly without yielding, and sleeps.
 */
final class SpinPolicy {
    /** A yield that takes this long has waited out another thread's turn. It is less than any time slice. */
    static final long SLOW_YIELD_NANOS = 500_000;

    /**
     * The same for event loops, of which a program often has more than there are cores. They yield to each other for most of a millisecond. On
     * several cores, Linux gives a busy process no shorter slice than this.
     */
    static final long SLOW_LOOP_YIELD_NANOS = 1_400_000;

    /** Contention lasts this many times as long as the yield that showed it, so trying again costs about 3% of the time. */
    static final int CONTENTION_FACTOR = 32;

    static final long MAX_CONTENTION_NANOS = 400_000_000;

    /** A single slow yield may be a pause of the collector or the hypervisor. A second within this time is not. */
    static final long REPEAT_NANOS = 5_000_000;

    /** The idle limit in spins. It outlasts the waking of a peer that has parked, or else both ends would park for every message. */
    private static final int IDLE_SPINS = 5;

    /** The weight of the past in {@link #meanGapNanos}, and the longest gap that counts, in units of the idle limit. */
    private static final int GAP_HISTORY = 8;

    private static final int LONGEST_GAP = 4;

    private static final int CORES = Runtime.getRuntime().availableProcessors();

    private final long idleLimitNanos;
    private final long contendedLimitNanos;
    private final long slowYieldNanos;
    private volatile long meanGapNanos;

    /** When the last slow yield ended or, if it showed contention, when that ends. */
    private long yieldsAgainAt;

    SpinPolicy(Scheduler scheduler) {
        this(scheduler.spinNanos(), CORES, scheduler.nanoTime());
    }

    static SpinPolicy forLoop(Scheduler scheduler) {
        long slowYieldNanos = CORES > 1 ? SLOW_LOOP_YIELD_NANOS : SLOW_YIELD_NANOS;
        return new SpinPolicy(scheduler.spinNanos(), CORES, slowYieldNanos, scheduler.nanoTime());
    }

    SpinPolicy(long spinNanos, int cores, long now) {
        this(spinNanos, cores, SLOW_YIELD_NANOS, now);
    }

    private SpinPolicy(long spinNanos, int cores, long slowYieldNanos, long now) {
        this.slowYieldNanos = slowYieldNanos;
        idleLimitNanos = IDLE_SPINS * spinNanos;
        // On one core, no peer can answer a thread that keeps the core.
        contendedLimitNanos = cores > 1 ? spinNanos : 0;
        yieldsAgainAt = now - REPEAT_NANOS;
    }

    /** Returns whether work has lately come often enough for polling to pay. */
    boolean isBusy() {
        return meanGapNanos < idleLimitNanos;
    }

    boolean mayYield(long now) {
        return now - yieldsAgainAt >= 0;
    }

    /** Returns how long to poll without finding work. */
    long limitNanos(long now) {
        return !isBusy() ? 0 : mayYield(now) ? idleLimitNanos : contendedLimitNanos;
    }

    /** Notes a time in which there was no work. */
    void onGap(long nanos) {
        long mean = meanGapNanos;
        meanGapNanos = mean + (Math.min(nanos, LONGEST_GAP * idleLimitNanos) - mean) / GAP_HISTORY;
    }

    void onYield(long began, long ended) {
        long lost = ended - began;
        if (lost >= slowYieldNanos) {
            boolean isRepeated = began - yieldsAgainAt < REPEAT_NANOS;
            yieldsAgainAt = ended + (isRepeated ? Math.min(CONTENTION_FACTOR * lost, MAX_CONTENTION_NANOS) : 0);
        }
    }
}
