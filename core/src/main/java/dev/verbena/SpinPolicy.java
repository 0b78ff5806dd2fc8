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
 *
 * <p>A yield is also slow when a peer uses it to serve a whole batch, and then it pays. So a poller that reports its work keeps a balance, and slow
 * yields count only once they have lost more than that work has saved in wake-ups.
 *
 * <p>Pollers that do not yield make the yields of others slow, so each would keep the others from ever yielding again. Contention therefore ends on a
 * multiple of {@link #PERIOD_NANOS}, which is the same moment for all threads and processes of a host.
 */
final class SpinPolicy {
    /** A yield that takes this long has waited out another thread's turn. It is less than any time slice. */
    static final long SLOW_YIELD_NANOS = 500_000;

    /**
     * The same for event loops, of which a program often has more than there are cores. They yield to each other for most of a millisecond. On
     * several cores, Linux gives a busy process no shorter slice than this.
     */
    static final long SLOW_LOOP_YIELD_NANOS = 1_400_000;

    /** About 134 ms. Finding that the cores are still contended takes two time slices of it. */
    static final long PERIOD_NANOS = 1 << 27;

    /** A single slow yield may be a pause of the collector or the hypervisor. A second within this time is not. */
    static final long REPEAT_NANOS = 5_000_000;

    /** About what it costs to sleep and be woken. */
    static final long SAVING_NANOS = 50_000;

    static final long MAX_BALANCE_NANOS = 200_000_000;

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

    private long balanceNanos;
    private long slowYieldEndedAt;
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
        slowYieldEndedAt = now - REPEAT_NANOS;
        yieldsAgainAt = now;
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

    /** Notes pieces of work that polling has found. What it finds without yielding makes no case for yielding. */
    void onWork(int count, long now) {
        if (mayYield(now)) {
            balanceNanos = Math.min(balanceNanos + count * SAVING_NANOS, MAX_BALANCE_NANOS);
        }
    }

    void onYield(long began, long ended) {
        if (ended - began >= slowYieldNanos) {
            balanceNanos = Math.max(0, balanceNanos - (ended - began));
            if (balanceNanos == 0 && began - slowYieldEndedAt < REPEAT_NANOS) {
                yieldsAgainAt = (ended | (PERIOD_NANOS - 1)) + 1;
            }
            slowYieldEndedAt = ended;
        }
    }
}
