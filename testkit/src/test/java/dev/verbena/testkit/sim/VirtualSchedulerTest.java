package dev.verbena.testkit.sim;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;

import dev.verbena.spi.Scheduler;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Future;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

class VirtualSchedulerTest {
    private static final Duration HOUR = Duration.ofHours(1);

    @AutoClose
    private final SimulatedWorld world = new SimulatedWorld(SimulationOptions.seeded(1));

    private final Scheduler scheduler = world.scheduler;

    @Test
    void parkingJumpsTheClockToTheDeadline() {
        scheduler.park(after(HOUR));
        assertThat(world.elapsed()).isEqualTo(HOUR);
    }

    @Test
    void anUnparkBeforehandEndsOneParkOnly() {
        scheduler.unpark(Thread.currentThread());
        scheduler.park(after(HOUR));
        assertThat(world.elapsed()).isZero();
        scheduler.park(after(HOUR));
        assertThat(world.elapsed()).isEqualTo(HOUR);
    }

    @Test
    void threadsWakeInTheOrderOfTheirDeadlines() {
        List<Long> woken = new ArrayList<>();
        for (int minutes : new int[] {30, 10, 20}) {
            scheduler.start("sleeper", () -> {
                scheduler.park(after(Duration.ofMinutes(minutes)));
                woken.add(world.elapsed().toMinutes());
            });
        }
        world.runFor(HOUR);
        assertThat(woken).containsExactly(10L, 20L, 30L);
    }

    @Test
    void aThreadWakesTheDriverAtItsOwnTime() {
        Thread driver = Thread.currentThread();
        scheduler.start("waker", () -> {
            world.runFor(Duration.ofMinutes(5));
            scheduler.unpark(driver);
        });
        scheduler.park(after(HOUR));
        assertThat(world.elapsed()).hasMinutes(5);
    }

    @Test
    void theSeedAloneDecidesTheOrderOfThreads() {
        assertThat(interleaving(1)).isEqualTo(interleaving(1)).isNotEqualTo(interleaving(2));
    }

    private static String interleaving(long seed) {
        StringBuilder trace = new StringBuilder();
        try (SimulatedWorld other = new SimulatedWorld(SimulationOptions.seeded(seed))) {
            for (String name : List.of("a", "b", "c")) {
                other.scheduler.start(name, () -> {
                    for (int i = 0; i < 20; i++) {
                        trace.append(name);
                        other.settle();
                    }
                });
            }
            other.settle();
        }
        assertThat(trace).hasSize(60);
        return trace.toString();
    }

    @Test
    void closingInterruptsAParkedThread() {
        Future<Boolean> interrupted = world.start("sleeper", () -> {
            scheduler.park(after(HOUR));
            return Thread.currentThread().isInterrupted();
        });
        world.settle();
        assertThat(interrupted).isNotDone();
        world.close();
        assertThat(interrupted.resultNow()).isTrue();
        assertThat(world.elapsed()).isZero();
    }

    @Test
    void whatAThreadThrowsReachesTheDriver() {
        RuntimeException thrown = new ArithmeticException();
        scheduler.start("faulty", () -> {
            throw thrown;
        });
        assertThatIllegalStateException()
                .isThrownBy(world::settle)
                .withMessageContainingAll("faulty", "seed 1")
                .withCause(thrown);
    }

    @Test
    void aWaitThatNothingCanEndIsReported() {
        assertThatIllegalStateException()
                .isThrownBy(() -> scheduler.park(after(Duration.ofDays(36_500))))
                .withMessageContaining("every thread");
    }

    private long after(Duration delay) {
        return scheduler.nanoTime() + delay.toNanos();
    }
}
