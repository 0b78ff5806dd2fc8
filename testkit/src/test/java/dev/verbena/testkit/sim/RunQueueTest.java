package dev.verbena.testkit.sim;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assertions.assertNull;

import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.SplittableRandom;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class RunQueueTest {
    private static final Duration DAY = Duration.ofDays(1);

    @Test
    void theOrderOfUnparkingDoesNotChangeTheRun() {
        assertThat(wakeAll(UnaryOperator.identity())).isEqualTo(wakeAll(List::reversed));
    }

    private static String wakeAll(UnaryOperator<List<Thread>> order) {
        try (SimulatedWorld world = new SimulatedWorld(SimulationOptions.seeded(1))) {
            order.apply(startSleepers(world, 20)).forEach(world.scheduler::unpark);
            world.settle();
            return world.digest();
        }
    }

    /** A step that looked at every thread would not finish. */
    @Test
    void threadsThatSleepCostAStepNothing() {
        RunQueue queue = new RunQueue(new SplittableRandom(1));
        int sleepers = 100_000;
        // These never start, and their deadline is 0.
        for (int number = 0; number < sleepers; number++) {
            queue.addPaused(new SimulatedThread("sleeper", number, () -> {}, queue::onUnpark), -1);
        }

        for (int step = 0; step < 3_000_000 && !Thread.currentThread().isInterrupted(); step++) {
            assertNull(queue.take(-1));
        }

        assertThat(Stream.generate(() -> queue.take(0)).takeWhile(Objects::nonNull))
                .hasSize(sleepers);
    }

    private static List<Thread> startSleepers(SimulatedWorld world, int count) {
        VirtualScheduler scheduler = world.scheduler;
        List<Thread> threads = new ArrayList<>();
        IntStream.range(0, count)
                .forEach(_ -> threads.add(
                        scheduler.start("sleeper", () -> scheduler.park(scheduler.nanoTime() + DAY.toNanos()))));
        world.settle();
        return threads;
    }
}
