package dev.verbena.testkit.internal;

import java.time.Duration;
import java.util.concurrent.Callable;
import java.util.concurrent.locks.LockSupport;

/** Waits in real time for a condition that nothing announces. */
public final class Waits {
    public static final Duration PATIENCE = Duration.ofSeconds(60);
    private static final long PAUSE_NANOS = 500_000;

    private Waits() {}

    /** Fails if the condition throws, or does not come to hold. */
    public static void until(Callable<Boolean> condition) {
        for (long began = System.nanoTime(); !holds(condition); LockSupport.parkNanos(PAUSE_NANOS)) {
            if (Thread.currentThread().isInterrupted()) {
                throw new AssertionError("the wait for a condition was interrupted");
            }
            if (System.nanoTime() - began > PATIENCE.toNanos()) {
                throw timedOut();
            }
        }
    }

    public static AssertionError timedOut() {
        return new AssertionError("a condition did not come to hold in " + PATIENCE.toSeconds() + " s");
    }

    private static boolean holds(Callable<Boolean> condition) {
        try {
            return condition.call();
        } catch (Exception e) {
            throw new AssertionError(e);
        }
    }
}
