package dev.verbena.soft;

import static org.assertj.core.api.Assertions.assertThat;

import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class TimersTest {
    private final Timers timers = new Timers();
    private final List<Long> fired = new ArrayList<>();

    @Test
    void aTimerFiresOnceAtItsDeadlineAndNotBefore() {
        Timer timer = add(100);
        assertThat(timers.nanosToNext(40)).isEqualTo(60);
        assertThat(timers.fireDue(99)).isZero();
        assertThat(timer.isRunning()).isTrue();
        assertThat(timers.fireDue(100)).isOne();
        assertThat(timer.isRunning()).isFalse();
        assertThat(timers.fireDue(200)).isZero();
        assertThat(fired).containsExactly(100L);
    }

    @Test
    void withNoTimerTheWaitIsLongButCannotOverflow() {
        assertThat(timers.nanosToNext(0)).isBetween(Duration.ofDays(1).toNanos(), Long.MAX_VALUE / 2);
    }

    @Test
    void orderHoldsWhereTheClockOverflows() {
        add(Long.MIN_VALUE + 5);
        add(Long.MAX_VALUE - 5);
        assertThat(timers.fireDue(Long.MAX_VALUE)).isOne();
        assertThat(timers.nanosToNext(Long.MAX_VALUE)).isEqualTo(6);
        assertThat(fired).containsExactly(Long.MAX_VALUE - 5);
    }

    @Test
    void aTimerThatKeepsSettingItselfCannotHoldTheTurn() {
        Timer[] timer = new Timer[1];
        timer[0] = new Timer(null, () -> timers.add(timer[0]));
        timers.add(timer[0]);
        assertThat(timers.fireDue(0)).isBetween(1, 1000);
        assertThat(timers.nanosToNext(0)).isZero();
    }

    @Test
    void anActionCanCancelATimerThatIsDueInTheSameTurn() {
        Timer victim = add(2);
        timers.add(new Timer(null, () -> timers.remove(victim)));
        assertThat(timers.fireDue(10)).isOne();
        assertThat(fired).isEmpty();
    }

    @ParameterizedTest
    @ValueSource(longs = {1, 2, 3})
    void afterAnyAddingAndCancellingTheRestFireInOrder(long seed) {
        SplittableRandom random = new SplittableRandom(seed);
        List<Timer> running = new ArrayList<>();
        for (int i = 0; i < 3000; i++) {
            if (running.isEmpty() || random.nextInt(3) > 0) {
                running.add(add(random.nextLong(500)));
            } else {
                timers.remove(running.remove(random.nextInt(running.size())));
            }
        }
        while (timers.nanosToNext(500) == 0) {
            timers.fireDue(500);
        }
        assertThat(fired)
                .isEqualTo(
                        running.stream().map(timer -> timer.dueNanos).sorted().toList());
    }

    /** The heap never asks a timer for its worker. */
    private Timer add(long due) {
        Timer timer = new Timer(null, () -> fired.add(due));
        timer.dueNanos = due;
        timers.add(timer);
        return timer;
    }
}
