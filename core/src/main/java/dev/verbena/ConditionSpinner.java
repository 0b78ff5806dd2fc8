package dev.verbena;

import dev.verbena.spi.Scheduler;
import java.util.function.BooleanSupplier;

/** Polls a condition that needs no worker, as far as a {@link SpinPolicy} allows. Threads that share one only blur its measurements. */
final class ConditionSpinner {
    private final Scheduler scheduler;
    private final SpinPolicy policy;

    // When the last poll began, if it gave up.
    private long idleSince;
    private boolean isIdle;

    ConditionSpinner(Scheduler scheduler) {
        this.scheduler = scheduler;
        policy = new SpinPolicy(scheduler);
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
        long now = began;
        while (now - began < Math.min(policy.limitNanos(now), timeoutNanos)
                && !Thread.currentThread().isInterrupted()) {
            // Time without a core is no gap in the work, so a gap ends at the last look that found none.
            long lookedAt = now;
            now = pause(now);
            if (ready.getAsBoolean()) {
                policy.onGap(lookedAt - began);
                return true;
            }
        }
        idleSince = began;
        isIdle = true;
        return false;
    }

    /** Returns the time afterwards. */
    private long pause(long now) {
        if (!policy.mayYield(now)) {
            Thread.onSpinWait();
            return scheduler.nanoTime();
        }
        scheduler.yieldCore();
        long after = scheduler.nanoTime();
        policy.onYield(now, after);
        return after;
    }

    /** Follows the sleep that a thread has taken in place of polling. */
    void onWoken() {
        if (isIdle) {
            isIdle = false;
            policy.onGap(scheduler.nanoTime() - idleSince);
        }
    }
}
