package dev.verbena.soft;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.Test;

class PolledTransportsTest {
    private static final long SWEEP = 10_000_000;

    private final PolledTransports transports = new PolledTransports();
    private final Mailbox busy = new Mailbox();
    private final Mailbox quiet = new Mailbox();

    PolledTransportsTest() {
        transports.add(quiet);
        transports.add(busy);
    }

    @Test
    void aQuietTransportIsArmedAndNoLongerPolled() {
        for (int sweep = 1; sweep <= 2; sweep++) {
            busy.waiting = 1;
            assertThat(transports.progress()).isOne();
            transports.sweep(sweep * SWEEP);
        }
        assertThat(quiet.armed).isTrue();
        assertThat(busy.armed).isFalse();

        quiet.waiting = 1;
        assertThat(transports.progress()).isZero();

        transports.add(quiet);
        assertThat(quiet.armed).isFalse();
        assertThat(transports.progress()).isOne();
    }

    @Test
    void whatArrivesJustBeforeTheArmingKeepsItPolled() {
        transports.sweep(SWEEP);
        quiet.waiting = 1;
        transports.sweep(2 * SWEEP);

        assertThat(transports.progress()).isOne();
    }

    @Test
    void removingOneKeepsTheOthers() {
        quiet.waiting = 1;
        busy.waiting = 2;
        transports.remove(quiet);
        transports.remove(quiet);
        assertThat(transports.progress()).isEqualTo(2);

        transports.remove(busy);
        assertThat(transports.isEmpty()).isTrue();
    }

    @Test
    void aWorkerMaySleepOnlyWhileNothingWaits() {
        busy.waiting = 1;
        assertThat(transports.arm()).isFalse();

        transports.progress();
        assertThat(transports.arm()).isTrue();
        assertThat(busy.armed && quiet.armed).isTrue();

        transports.disarm();
        assertThat(busy.armed || quiet.armed).isFalse();
    }

    private static final class Mailbox extends PolledTransport {
        int waiting;
        boolean armed;

        @Override
        protected int progress() {
            int taken = waiting;
            waiting = 0;
            return taken;
        }

        @Override
        protected boolean arm() {
            armed = true;
            return waiting == 0;
        }

        @Override
        protected void disarm() {
            armed = false;
        }
    }
}
