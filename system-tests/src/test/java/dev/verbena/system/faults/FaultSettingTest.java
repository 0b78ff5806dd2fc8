package dev.verbena.system.faults;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import dev.verbena.Connection;
import dev.verbena.ConnectionOptions;
import dev.verbena.Device;
import dev.verbena.DeviceOptions;
import dev.verbena.Listener;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.Verbena;
import dev.verbena.testkit.Host;
import dev.verbena.testkit.Pair;
import dev.verbena.testkit.Simulation;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.function.Function;
import java.util.logging.Logger;
import org.junit.jupiter.api.Test;

/** Faults as a program asks for them, through the options of a device. */
class FaultSettingTest {
    private static final DeviceOptions IWARP = DeviceOptions.of("iwarp");

    @Test
    void aBadValueIsRefusedAtOpen() {
        DeviceOptions bad = IWARP.withFaults("loss=1%,delay=fast");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> Verbena.open(bad))
                .withMessageContainingAll("'delay=fast'", "delay=5ms");
        try (Simulation simulation = new Simulation(1)) {
            assertThatIllegalArgumentException()
                    .isThrownBy(() -> simulation.addHost("192.0.2.1").open(bad))
                    .withMessageContaining("'delay=fast'");
        }
    }

    @Test
    void oneSeedGivesTheSameFaultsOnSocketsAndInTheSimulator() throws Exception {
        List<Integer> real = new ArrayList<>();
        List<Integer> simulated = new ArrayList<>();
        for (int seed = 1; seed <= 5; seed++) {
            real.add(roundsOnSockets("reset=3%,seed=" + seed));
            simulated.add(roundsSimulated("reset=3%,seed=" + seed));
        }
        assertThat(real).isEqualTo(simulated);
        assertThat(real.stream().distinct()).hasSizeGreaterThan(2);
    }

    @Test
    void aSeedThatIsDrawnIsLoggedAndReplays() throws Exception {
        List<String> lines = new ArrayList<>();
        Logger log = Logger.getLogger("dev.verbena");
        log.setFilter(entry -> !lines.add(entry.getMessage()));
        int rounds;
        try {
            rounds = roundsOnSockets("reset=3%");
        } finally {
            log.setFilter(null);
        }
        assertThat(lines.getFirst()).matches("faults are on; add seed=\\d+ .*");
        assertThat(roundsSimulated("reset=3%,seed=" + lines.getFirst().replaceAll("\\D", "")))
                .isEqualTo(rounds);
    }

    @Test
    void aListenCanBeTheCallThatFails() throws RdmaException {
        InetSocketAddress address = new InetSocketAddress(InetAddress.getLoopbackAddress(), 0);
        try (Device device = Verbena.open(IWARP.withFaults("fail=2,seed=1"))) {
            device.listen(address).close();
            Messages.assertFails(() -> device.listen(address), Reason.OUT_OF_RESOURCES, "the fault fail=2");
            device.listen(address).close();
        }
    }

    private static int roundsOnSockets(String faults) throws Exception {
        try (ExecutorService threads = Executors.newVirtualThreadPerTaskExecutor();
                Device client = Verbena.open(IWARP);
                Device server = Verbena.open(IWARP.withFaults(faults))) {
            return roundsUntilFailure(client, server, InetAddress.getLoopbackAddress(), threads::submit);
        }
    }

    private static int roundsSimulated(String faults) throws Exception {
        try (Simulation simulation = new Simulation(99)) {
            Host host = simulation.addHost("192.0.2.2");
            return roundsUntilFailure(
                    simulation.addHost("192.0.2.1").open(IWARP),
                    host.open(IWARP.withFaults(faults)),
                    host.address(),
                    task -> simulation.start("accept", task));
        }
    }

    /** A raw connection makes one packet of each message, whatever the timing. */
    private static int roundsUntilFailure(
            Device client, Device server, InetAddress address, Function<Callable<Connection>, Future<Connection>> start)
            throws Exception {
        ConnectionOptions raw = ConnectionOptions.defaults().raw();
        int rounds = -1;
        try (Listener listener = server.listen(new InetSocketAddress(address, 0), raw)) {
            Future<Connection> accepted = start.apply(listener::accept);
            try (Connection near = client.connect(listener.localAddress(), raw);
                    Connection far = accepted.get()) {
                for (rounds = 0; rounds < 10_000; rounds++) {
                    Messages.roundTrip(new Pair<>(near, far));
                }
            } catch (RdmaException e) {
                assertThat(e.reason()).isEqualTo(Reason.CONNECTION_LOST);
            }
        }
        return rounds;
    }
}
