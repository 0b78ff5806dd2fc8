package dev.verbena;

/**
 * Stops a worker's waiters from spinning while that costs more than it saves. Only the poller of the moment uses it.
 *
 * <p>A thread that spins or yields goes to the back of the run queue, and loses whole time slices to whatever else is busy. A thread that sleeps runs as
 * soon as it is woken. So this keeps a balance: each piece of work that a poller finds has saved a wake-up, and each time that it loses its core
 * counts against that. When the balance is used up, spinning pauses, and for twice as long if it then fails to pay again.
 */
final class SpinBackoff {
    /** A step of a spin that takes this long has waited for a core. It is less than any time slice. */
    static final long LOSS_NANOS = 500_000;

    /** About what it costs to sleep and be woken. */
    static final long SAVING_NANOS = 50_000;

    /** It outlasts the worst of a young JVM's compiling, which a pause would only draw out. */
    static final long MAX_BALANCE_NANOS = 1_000_000_000;

    static final long MAX_PAUSE_NANOS = 400_000_000;

    private long balanceNanos = MAX_BALANCE_NANOS;
    private long pauseNanos;
    private long resumeAt;

    boolean isPaused(long now) {
        return pauseNanos > 0 && now - resumeAt < 0;
    }

    void reset() {
        balanceNanos = MAX_BALANCE_NANOS;
        pauseNanos = 0;
    }

    /** Notes work that a poller has found while it was allowed to spin. */
    void onWork(int count) {
        balanceNanos = Math.min(balanceNanos + count * SAVING_NANOS, MAX_BALANCE_NANOS);
        if (balanceNanos > pauseNanos) {
            pauseNanos = 0;
        }
    }

    /** Notes a step in which the poller did no work. */
    void onIdleStep(long began, long ended) {
        long lost = ended - began;
        if (lost < LOSS_NANOS) {
            return;
        }
        balanceNanos -= lost;
        if (balanceNanos < 0) {
            balanceNanos = 0;
            pauseNanos = Math.min(2 * Math.max(pauseNanos, lost), MAX_PAUSE_NANOS);
            resumeAt = ended + pauseNanos;
        }
    }
}
