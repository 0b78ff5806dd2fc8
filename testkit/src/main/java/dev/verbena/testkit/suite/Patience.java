package dev.verbena.testkit.suite;

import static org.assertj.core.api.Assertions.assertThat;

import java.time.Duration;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;

/** How long the suite waits. */
final class Patience {
    /** For what must happen. Only a failing test waits this long. */
    static final Duration PATIENCE = Duration.ofSeconds(20);

    /** For a deadline that is meant to pass. */
    static final Duration MOMENT = Duration.ofMillis(50);

    private static final long PAUSE_NANOS = 200_000;

    private Patience() {}

    /** Waits for a condition that nothing announces. */
    static void until(String what, BooleanSupplier condition) {
        eventually(() -> assertThat(condition.getAsBoolean()).as(what).isTrue());
    }

    /** Repeats assertions until they hold. When patience runs out, their last failure is the test's. */
    static void eventually(Runnable assertions) {
        long start = System.nanoTime();
        while (true) {
            try {
                assertions.run();
                return;
            } catch (AssertionError notYet) {
                if (System.nanoTime() - start > PATIENCE.toNanos()) {
                    throw notYet;
                }
                LockSupport.parkNanos(PAUSE_NANOS);
            }
        }
    }
}
