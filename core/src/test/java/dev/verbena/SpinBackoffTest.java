package dev.verbena;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.Test;

class SpinBackoffTest {
    private static final long SLICE = 3_000_000;

    private final SpinBackoff backoff = new SpinBackoff();
    private long now = -5 * SLICE;

    /** Loses the core for a time slice, and returns for how long spinning then pauses. */
    private long loseCore() {
        backoff.onIdleStep(now, now + SLICE);
        now += SLICE;
        long from = now;
        while (backoff.isPaused(now)) {
            now += 100_000;
        }
        return now - from;
    }

    private long loseCoreUntilItPauses() {
        long pause = 0;
        for (int loss = 0; loss < 1000 && pause == 0; loss++) {
            pause = loseCore();
        }
        return pause;
    }

    @Test
    void shortStepsPauseNothing() {
        for (int step = 0; step < 1000; step++) {
            backoff.onIdleStep(now, now + SpinBackoff.LOSS_NANOS - 1);
            assertThat(backoff.isPaused(now + SpinBackoff.LOSS_NANOS)).isFalse();
        }
    }

    @Test
    void spinningGoesOnWhileItSavesMoreThanItLoses() {
        for (int loss = 0; loss < 1000; loss++) {
            backoff.onWork((int) (SLICE / SpinBackoff.SAVING_NANOS));
            assertThat(loseCore()).isZero();
        }
    }

    @Test
    void lossesWithLittleWorkBetweenLengthenThePauseUpToALimit() {
        assertThat(loseCoreUntilItPauses()).isEqualTo(2 * SLICE);
        backoff.onWork(3);
        assertThat(loseCore()).isEqualTo(4 * SLICE);
        for (int more = 0; more < 10; more++) {
            loseCore();
        }
        assertThat(loseCore()).isEqualTo(SpinBackoff.MAX_PAUSE_NANOS);
    }

    @Test
    void aResetEndsAPauseAndRestoresTheBalance() {
        loseCoreUntilItPauses();
        backoff.onIdleStep(now, now + SLICE);
        assertThat(backoff.isPaused(now + SLICE)).isTrue();

        backoff.reset();

        assertThat(backoff.isPaused(now + SLICE)).isFalse();
        assertThat(loseCore()).isZero();
    }

    @Test
    void muchWorkEndsTheBackOff() {
        loseCoreUntilItPauses();
        loseCore();
        backoff.onWork(1000);

        assertThat(loseCore()).isZero();
        assertThat(loseCoreUntilItPauses()).isEqualTo(2 * SLICE);
    }
}
