package dev.verbena.system.faults;

import static dev.verbena.system.faults.Messages.assertFails;
import static dev.verbena.system.faults.Messages.expect;
import static dev.verbena.system.faults.Messages.noise;
import static java.util.concurrent.TimeUnit.MINUTES;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatExceptionOfType;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import dev.verbena.Connection;
import dev.verbena.Device;
import dev.verbena.DeviceOptions;
import dev.verbena.Listener;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.testkit.Host;
import dev.verbena.testkit.Pair;
import dev.verbena.testkit.Simulation;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.concurrent.Future;
import java.util.concurrent.TimeoutException;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

class SimulationTest {
    private static final InetSocketAddress SERVER = new InetSocketAddress("192.0.2.2", 7471);

    @AutoClose
    private final Simulation simulation = new Simulation(1);

    private final Host near = simulation.addHost("192.0.2.1");
    private final Host far = simulation.addHost("192.0.2.2");

    @Test
    void anHourOfTimeoutsPassesOnTheVirtualClock() throws RdmaException {
        Device device = near.open("iwarp");
        simulation.partition(near, far);
        for (int attempt = 0; attempt < 360; attempt++) {
            assertFails(() -> device.connect(SERVER), Reason.UNREACHABLE, "within 10000 ms");
        }
        assertThat(simulation.elapsed()).hasHours(1);
        assertThat(simulation.openSockets()).isZero();
        assertThat(simulation.isIdle()).isTrue();
    }

    @Test
    void whatIsSentInAPartitionArrivesWhenItHeals() throws Exception {
        Pair<Connection> pair = connect(near);
        simulation.partition(near, far);
        pair.client().send(noise(10));
        pair.server().send(noise(11));
        assertFails(() -> pair.server().receive(noise(10), Duration.ofSeconds(20)), Reason.TIMED_OUT, "");
        assertFails(() -> pair.client().receive(noise(11), Duration.ofSeconds(20)), Reason.TIMED_OUT, "");
        simulation.heal(far, near);
        expect(pair.server(), noise(10));
        expect(pair.client(), noise(11));
        close(pair);
    }

    @Test
    void aLongPartitionEndsBothSidesAndSparesOtherHosts() throws Exception {
        Pair<Connection> pair = connect(near);
        Pair<Connection> spared = connect(simulation.addHost("192.0.2.3"));
        simulation.partition(near, far);
        assertThat(simulation.isIdle()).isFalse();
        assertFails(() -> pair.client().receive(noise(1)), Reason.CONNECTION_LOST, "timed out");
        assertFails(() -> pair.server().receive(noise(1)), Reason.CONNECTION_LOST, "timed out");
        assertThat(simulation.elapsed()).hasSeconds(90);
        Messages.roundTrip(spared);
        close(pair);
        close(spared);
    }

    @Test
    void aResetEndsBothSides() throws Exception {
        Pair<Connection> pair = connect(near);
        simulation.reset(near, far);
        assertFails(() -> pair.client().receive(noise(1)), Reason.CONNECTION_LOST, "reset");
        assertFails(() -> pair.server().receive(noise(1)), Reason.CONNECTION_LOST, "reset");
        close(pair);
    }

    @Test
    void aPartitionInOneHostsFaultsStopsItsInputToo() throws Exception {
        Pair<Connection> pair = connect(near);
        far.setFaults("partition=0s+20s");
        pair.client().send(noise(10));
        expect(pair.server(), noise(10));
        assertThat(simulation.elapsed()).hasSeconds(20);
        close(pair);
    }

    @Test
    void waitingForAResultMovesTheClock() throws Exception {
        Future<String> slow = simulation.start("slow", () -> {
            simulation.runFor(Duration.ofMinutes(5));
            return "done";
        });
        assertThatExceptionOfType(TimeoutException.class).isThrownBy(() -> slow.get(2, MINUTES));
        assertThat(simulation.elapsed()).hasMinutes(2);
        assertThat(slow.get()).isEqualTo("done");
        assertThat(simulation.elapsed()).hasMinutes(5);
    }

    @Test
    void theGuardIsOnUnlessItIsTurnedOff() throws RdmaException {
        assertThat(near.open("iwarp").guard().isOn()).isTrue();
        assertThat(near.open(DeviceOptions.of("iwarp").withSetting("guard", "false"))
                        .guard()
                        .isOn())
                .isFalse();
    }

    @Test
    void mistakesAreNamed() {
        assertFails(() -> near.open("warp"), Reason.DEVICE_UNAVAILABLE, "'warp' is not installed");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> near.setFaults("loss=lots"))
                .withMessageContaining("'loss=lots'");
        try (Simulation other = new Simulation(2)) {
            assertThatIllegalArgumentException()
                    .isThrownBy(() -> other.partition(near, far))
                    .withMessageContaining("another simulation");
        }
    }

    private Pair<Connection> connect(Host client) throws Exception {
        try (Listener listener = far.open("iwarp").listen(SERVER)) {
            Future<Connection> accepted = simulation.start("server", listener::accept);
            return new Pair<>(client.open("iwarp").connect(SERVER), accepted.get());
        }
    }

    private static void close(Pair<Connection> pair) {
        pair.client().close();
        pair.server().close();
    }
}
