package dev.verbena;

import dev.verbena.spi.Scheduler;
import java.util.function.BooleanSupplier;

/**
 * Polls a condition, as far as a {@link SpinPolicy} allows. Threads that share one only blur its measurements.
 *
 * <p>With more busy threads than cores, a yield lets the others work, and costs less than a sleep and a wake-up. Such time is not counted as
 * polling. Gaps that were slept through still include it, so a thread that waits often tries a few yields even when the policy says to sleep.
 */
final class ConditionSpinner {
    /** A pass that takes longer has given its core to another thread. */
    static final long PASS_NANOS = 5000;

    static final int TRIAL_PASSES = 4;

    /** Polls are frequent if they begin within this time. The policy then sees soon enough whether yields are slow. */
    static final long FREQUENT_NANOS = 2_000_000;

    private static final int MAX_SKIPS = 256;

    private final Scheduler scheduler;
    private final SpinPolicy policy;

    private long lastBegan;

    // On contended cores the peer may itself be waiting for a core, which a spin keeps from it. So each spin in vain
    // has more of the next left out.
    private int skipsAfterFailure;
    private int skipsLeft;

    ConditionSpinner(Scheduler scheduler) {
        this.scheduler = scheduler;
        policy = new SpinPolicy(scheduler);
        lastBegan = scheduler.nanoTime() - FREQUENT_NANOS;
    }

    /** Returns whether the condition holds. A call that need not or must not wait says nothing of the gaps in the work. */
    boolean poll(BooleanSupplier ready, long timeoutNanos) {
        if (ready.getAsBoolean()) {
            return true;
        }
        if (timeoutNanos == 0) {
            return false;
        }
        long began = scheduler.nanoTime();
        boolean isContended = !policy.yields.mayYield(began);
        if (isContended && skipsLeft > 0) {
            skipsLeft--;
            return false;
        }
        int trials = began - lastBegan < FREQUENT_NANOS ? TRIAL_PASSES : 0;
        lastBegan = began;
        long now = began;
        long spent = 0;
        while ((spent < policy.limitNanos(now) || (trials > 0 && policy.yields.mayYield(now)))
                && now - began < timeoutNanos
                && !Thread.currentThread().isInterrupted()) {
            long lookedAt = now;
            now = pause(now);
            if (ready.getAsBoolean()) {
                policy.onGap(spent);
                skipsAfterFailure = Math.max(0, skipsAfterFailure - 1);
                return true;
            }
            spent += Math.min(now - lookedAt, PASS_NANOS);
            trials = now - lookedAt > PASS_NANOS ? trials - 1 : 0;
        }
        if (isContended) {
            skipsLeft = skipsAfterFailure;
            skipsAfterFailure = Math.min(2 * skipsAfterFailure + 4, MAX_SKIPS);
        }
        policy.onIdle(began);
        return false;
    }

    /** Returns the time afterwards. */
    private long pause(long now) {
        if (!policy.yields.mayYield(now)) {
            Thread.onSpinWait();
            return scheduler.nanoTime();
        }
        scheduler.yieldCore();
        long after = scheduler.nanoTime();
        policy.yields.onYield(now, after);
        return after;
    }

    /** Follows the sleep that a thread has taken in place of polling. */
    void onWoken() {
        policy.onWoken(scheduler);
    }

    void onWork(int count) {
        policy.yields.onWork(count);
    }
}
