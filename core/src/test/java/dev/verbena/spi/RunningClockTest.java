package dev.verbena.spi;

import static dev.verbena.spi.RunningClock.MAX_STEP_NANOS;
import static org.assertj.core.api.Assertions.assertThat;

import java.util.concurrent.atomic.AtomicLong;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class RunningClockTest {
    @ParameterizedTest
    @ValueSource(longs = {0, -5, Long.MAX_VALUE - 3 * MAX_STEP_NANOS})
    void itKeepsTimeWhileTickedAndLeavesOutAStop(long origin) {
        AtomicLong real = new AtomicLong(origin);
        RunningClock clock = new RunningClock(real::get);
        for (int tick = 0; tick < 10; tick++) {
            real.addAndGet(MAX_STEP_NANOS / 2);
            clock.tick();
            assertThat(clock.nanoTime()).isEqualTo(real.get());
        }

        long before = clock.nanoTime();
        real.addAndGet(60 * MAX_STEP_NANOS);
        assertThat(clock.nanoTime() - before).as("before the ticker wakes").isEqualTo(MAX_STEP_NANOS);
        clock.tick();
        assertThat(clock.nanoTime() - before).isEqualTo(MAX_STEP_NANOS);
        real.addAndGet(7);
        assertThat(clock.nanoTime() - before).isEqualTo(MAX_STEP_NANOS + 7);
    }
}
