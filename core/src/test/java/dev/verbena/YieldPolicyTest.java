package dev.verbena;

import static dev.verbena.YieldPolicy.HALF_LIFE_NANOS;
import static dev.verbena.YieldPolicy.MAX_LEAD_NANOS;
import static dev.verbena.YieldPolicy.PERIOD_NANOS;
import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.Test;

class YieldPolicyTest {
    private static final long SLICE = 3_000_000;

    private long now = -PERIOD_NANOS;
    private YieldPolicy policy = new YieldPolicy(now);

    private void yieldFor(long nanos) {
        policy.onYield(now, now + nanos);
        now += nanos;
    }

    /** Spends a time in slices, each of which gets so much work done with a slow yield and without. Returns the share of those with one. */
    private double shareOfYields(long nanos, int workWith, int workWithout) {
        int yields = 0;
        long slices = nanos / SLICE;
        for (long slice = 0; slice < slices; slice++) {
            if (policy.mayYield(now)) {
                yieldFor(SLICE);
                policy.onWork(workWith);
                yields++;
            } else {
                now += SLICE;
                policy.onWork(workWithout);
            }
        }
        return (double) yields / slices;
    }

    @Test
    void quickYieldsGoOn() {
        for (int step = 0; step < 1000; step++) {
            yieldFor(YieldPolicy.SLOW_NANOS - 1);
            assertThat(policy.mayYield(now)).isTrue();
        }
    }

    @Test
    void slowYieldsThatLieApartGoOn() {
        for (int pause = 0; pause < 10; pause++) {
            yieldFor(SLICE);
            assertThat(policy.mayYield(now)).isTrue();
            now += YieldPolicy.REPEAT_NANOS;
        }
    }

    @Test
    void aPeriodWithoutYieldsEndsAtTheSameMomentWheneverItBegan() {
        for (int later = 0; later < 10; later++) {
            policy = new YieldPolicy(now);
            yieldFor(SLICE);
            yieldFor(SLICE);

            assertThat(policy.mayYield(-1)).isFalse();
            assertThat(policy.mayYield(0)).isTrue();
        }
    }

    @Test
    void slowYieldsThatGetMoreDoneGoOnHoweverLargeThePiecesAre() {
        assertThat(shareOfYields(10 * HALF_LIFE_NANOS, 6, 3)).isGreaterThan(0.95);
        assertThat(shareOfYields(10 * HALF_LIFE_NANOS, 6000, 3000)).isGreaterThan(0.9);
    }

    @Test
    void anotherThreadsYieldThatWasUnderWayDoesNotSpoilTheMeasurement() {
        yieldFor(SLICE);
        yieldFor(SLICE);
        policy.onYield(now - 1, now + 1);
        policy.onWork(1000);
        now = 0;

        assertThat(shareOfYields(PERIOD_NANOS, 1000, 0)).isOne();
    }

    @Test
    void slowYieldsThatGetLessDoneAreOnlyTried() {
        assertThat(shareOfYields(10 * HALF_LIFE_NANOS, 10, 300)).isLessThan(0.05);
    }

    @Test
    void aTieGoesAgainstYielding() {
        assertThat(shareOfYields(10 * HALF_LIFE_NANOS, 100, 100)).isLessThan(0.2);
    }

    @Test
    void aBusyProcessThatStartsLaterIsNoticedSoon() {
        shareOfYields(HALF_LIFE_NANOS, 3000, 300);
        assertThat(policy.mayYield(now)).isTrue();

        shareOfYields(MAX_LEAD_NANOS + PERIOD_NANOS, 1, 300);

        assertThat(shareOfYields(HALF_LIFE_NANOS, 1, 300)).isLessThan(0.05);
    }

    @Test
    void aMeasurementFromAQuietTimeDoesNotLast() {
        yieldFor(SLICE);
        yieldFor(SLICE);
        policy.onWork(1);
        now += 1000 * HALF_LIFE_NANOS;

        shareOfYields(2 * HALF_LIFE_NANOS, 10, 300);

        assertThat(shareOfYields(HALF_LIFE_NANOS, 10, 300)).isLessThan(0.05);
    }
}
