package dev.verbena;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class SpinPolicyTest {
    private static final long SPIN = 50_000;
    private static final long SLICE = 3_000_000;

    @ParameterizedTest
    @CsvSource({"2, 50000", "1, 0"})
    void withoutYieldsTheSpinIsShortAndOnASingleCoreThereIsNone(int cores, long limit) {
        SpinPolicy policy = new SpinPolicy(SPIN, cores, 0);
        policy.yields.onYield(0, SLICE);
        policy.yields.onYield(SLICE, 2 * SLICE);

        assertThat(policy.limitNanos(2 * SLICE)).isEqualTo(limit);
        assertThat(policy.limitNanos(YieldPolicy.PERIOD_NANOS)).isEqualTo(5 * SPIN);
    }

    @Test
    void pollingStopsWhileWorkIsRareAndResumesWhenItIsNot() {
        SpinPolicy policy = new SpinPolicy(SPIN, 2, 0);
        policy.onGap(Long.MAX_VALUE);
        assertThat(policy.isBusy()).as("after one long gap").isTrue();
        for (int gap = 0; gap < 3; gap++) {
            policy.onGap(SLICE);
        }
        assertThat(policy.limitNanos(0)).isZero();

        for (int gap = 0; gap < 10; gap++) {
            policy.onGap(SPIN);
        }
        assertThat(policy.limitNanos(0)).isEqualTo(5 * SPIN);
    }
}
