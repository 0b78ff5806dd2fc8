package dev.verbena;

import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.spi.Scheduler;
import java.lang.reflect.Proxy;
import java.util.function.BooleanSupplier;
import org.junit.jupiter.api.Test;

class ConditionSpinnerTest {
    private static final long SPIN = 50_000;
    private static final long LONG = Long.MAX_VALUE;

    /** How long a yield takes on an idle core, and on one with other loops. */
    private static final long ALONE = 1000, SHARED = 200_000;

    private long now;
    private long yieldNanos;
    private int yields;

    private final ConditionSpinner spinner = new ConditionSpinner((Scheduler) Proxy.newProxyInstance(
            Scheduler.class.getClassLoader(), new Class<?>[] {Scheduler.class}, (_, method, _) -> {
                if (method.getName().equals("yieldCore")) {
                    now += yieldNanos;
                    yields++;
                }
                return method.getName().equals("spinNanos") ? SPIN : now;
            }));

    /** Returns how often a poll in vain yields, and then sleeps for a time. */
    private int yieldsInVain(long nanosEach, long sleepNanos) {
        yieldNanos = nanosEach;
        yields = 0;
        assertThat(spinner.poll(() -> false, LONG)).isFalse();
        now += sleepNanos;
        spinner.onWoken();
        return yields;
    }

    private void becomeIdle(long sleepNanos) {
        for (int count = 0; count < 10; count++) {
            yieldsInVain(ALONE, sleepNanos);
        }
    }

    @Test
    void timeThatOtherThreadsHadIsNotCountedAsPolling() {
        assertThat(yieldsInVain(SHARED, 0)).isEqualTo(5 * SPIN / ConditionSpinner.PASS_NANOS);
    }

    @Test
    void aThreadThatWaitsOftenGoesOnYieldingOnlyWhileOthersTakeTheCore() {
        becomeIdle(1_000_000);

        assertThat(yieldsInVain(ALONE, 1_000_000)).isOne();
        assertThat(yieldsInVain(SHARED, 0)).isEqualTo(ConditionSpinner.TRIAL_PASSES);
    }

    @Test
    void onContendedCoresSpinsInVainGrowRare() {
        yieldNanos = 3_000_000;
        BooleanSupplier slowlyFalse = () -> {
            now += ALONE;
            return false;
        };
        int spins = 0;
        for (int wait = 0; wait < 1000; wait++) {
            long before = now;
            assertThat(spinner.poll(slowlyFalse, LONG)).isFalse();
            spins += now - before >= SPIN ? 1 : 0;
        }

        assertThat(yields).isEqualTo(2);
        assertThat(spins).isLessThan(15);
    }

    @Test
    void aThreadThatWaitsSeldomSleepsAtOnce() {
        becomeIdle(ConditionSpinner.FREQUENT_NANOS);

        assertThat(yieldsInVain(SHARED, 0)).isZero();
    }

    @Test
    void pollingResumesOnceTrialsSucceed() {
        becomeIdle(1_000_000);
        yieldNanos = SHARED;
        for (int count = 0; count < 20; count++) {
            yields = 0;
            assertThat(spinner.poll(() -> yields == 2, LONG)).isTrue();
        }

        assertThat(yieldsInVain(ALONE, 0)).isEqualTo(5 * SPIN / ALONE);
    }
}
