package dev.verbena;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.Test;

class SpinPolicyTest {
    private static final long SPIN = 50_000;
    private static final long SLICE = 3_000_000;

    private long now = -SpinPolicy.PERIOD_NANOS;
    private SpinPolicy policy = new SpinPolicy(SPIN, 2, now);

    private void yieldFor(long nanos) {
        policy.onYield(now, now + nanos);
        now += nanos;
    }

    @Test
    void quickYieldsShowNoContention() {
        for (int step = 0; step < 1000; step++) {
            yieldFor(SpinPolicy.SLOW_YIELD_NANOS - 1);
            assertThat(policy.mayYield(now)).isTrue();
        }
        assertThat(policy.limitNanos(now)).isEqualTo(5 * SPIN);
    }

    @Test
    void slowYieldsThatLieApartShowNoContention() {
        for (int pause = 0; pause < 10; pause++) {
            yieldFor(SLICE);
            assertThat(policy.mayYield(now)).isTrue();
            now += SpinPolicy.REPEAT_NANOS;
        }
    }

    @Test
    void twoSlowYieldsInARowEndYieldingAndShortenTheSpin() {
        yieldFor(SLICE);
        yieldFor(SLICE);

        assertThat(policy.limitNanos(now)).isEqualTo(SPIN);
        assertThat(policy.limitNanos(now + SpinPolicy.PERIOD_NANOS)).isEqualTo(5 * SPIN);
    }

    @Test
    void contentionEndsAtTheSameMomentWheneverItBegan() {
        for (int later = 0; later < 10; later++) {
            policy = new SpinPolicy(SPIN, 2, now);
            yieldFor(SLICE);
            yieldFor(SLICE);

            assertThat(policy.mayYield(-1)).isFalse();
            assertThat(policy.mayYield(0)).isTrue();
        }
    }

    @Test
    void slowYieldsThatBringWholeBatchesShowNoContention() {
        for (int batch = 0; batch < 1000; batch++) {
            policy.onWork((int) (SLICE / SpinPolicy.SAVING_NANOS) + 1, now);
            yieldFor(SLICE);
            assertThat(policy.mayYield(now)).isTrue();
        }
    }

    @Test
    void earlierWorkPutsContentionOffOnlyForALimitedTime() {
        policy.onWork(Integer.MAX_VALUE, now);
        long began = now;
        while (policy.mayYield(now)) {
            yieldFor(SLICE);
        }

        assertThat(now - began).isBetween(SpinPolicy.MAX_BALANCE_NANOS, SpinPolicy.MAX_BALANCE_NANOS + SLICE);
    }

    @Test
    void workThatWasFoundWithoutYieldingEarnsNothing() {
        yieldFor(SLICE);
        yieldFor(SLICE);
        policy.onWork(Integer.MAX_VALUE, now);
        now = 0;

        yieldFor(SLICE);
        yieldFor(SLICE);

        assertThat(policy.mayYield(now)).isFalse();
    }

    @Test
    void aSingleContendedCoreIsNotSpunOn() {
        policy = new SpinPolicy(SPIN, 1, now);
        yieldFor(SLICE);
        yieldFor(SLICE);

        assertThat(policy.limitNanos(now)).isZero();
    }

    @Test
    void pollingStopsWhileWorkIsRareAndResumesWhenItIsNot() {
        policy.onGap(Long.MAX_VALUE);
        assertThat(policy.isBusy()).as("after one long gap").isTrue();
        for (int gap = 0; gap < 3; gap++) {
            policy.onGap(SLICE);
        }
        assertThat(policy.limitNanos(now)).isZero();

        for (int gap = 0; gap < 10; gap++) {
            policy.onGap(SPIN);
        }
        assertThat(policy.limitNanos(now)).isEqualTo(5 * SPIN);
    }
}
