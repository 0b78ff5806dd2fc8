package dev.verbena.system;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assertions.assertThrows;

import dev.verbena.Connection;
import dev.verbena.ConnectionOptions;
import dev.verbena.Device;
import dev.verbena.DeviceOptions;
import dev.verbena.Feature;
import dev.verbena.Listener;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.testkit.internal.HiddenFeature;
import dev.verbena.testkit.sim.SimulatedHost;
import dev.verbena.testkit.sim.SimulatedWorld;
import dev.verbena.testkit.sim.SimulationOptions;
import java.lang.foreign.MemorySegment;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.concurrent.Future;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** A connection probes by itself on a device that, like an adapter, does not say that it has keep-alives. */
class ConnectionKeepAliveTest {
    @AutoClose
    private final SimulatedWorld world = new SimulatedWorld(SimulationOptions.seeded(1));

    private final SimulatedHost near = world.addHost("192.0.2.1");
    private final SimulatedHost far = world.addHost("192.0.2.2");
    private final MemorySegment message = MemorySegment.ofArray(new byte[8]);

    @ParameterizedTest
    @CsvSource({"iwarp, false, read", "iwarp, true, write", "roce, false, write", "roce, true, write"})
    void aWaitingThreadProbesUnseenByThePeersProgram(String provider, boolean raw, String probe) throws Exception {
        ConnectionOptions options = raw ? ConnectionOptions.defaults().raw() : ConnectionOptions.defaults();
        Listener listener = open(far, provider, "").listen(new InetSocketAddress(far.address(), 1), options);
        Future<Connection> accepted = world.start("accept", listener::accept);
        Connection client = open(near, provider, "").connect(listener.localAddress(), options);
        Connection server = accepted.get();

        Future<Long> received = world.start("receive", () -> server.receive(message));
        world.runFor(Duration.ofMinutes(10));

        assertThat(server.counters().get(probe + ".messages")).isBetween(19L, 40L);
        assertThat(client.counters()).containsEntry("receive.messages", 0L);
        client.send(message);
        assertThat(received.get()).isEqualTo(8);
    }

    /** The peer's TCP is alive, so that only the unanswered Read can show that its device is not. */
    @Test
    void anUnansweredProbeEndsTheConnection() throws Exception {
        String provider = "iwarp";
        Listener listener = open(far, provider, "").listen(new InetSocketAddress(far.address(), 1));
        Future<Connection> accepted = world.start("accept", listener::accept);
        Connection client = open(near, provider, "3600000").connect(listener.localAddress());
        accepted.get();
        far.setFaults("delay=1h");

        RdmaException thrown = assertThrows(RdmaException.class, () -> client.receive(message));

        assertThat(thrown.reason()).isEqualTo(Reason.CONNECTION_LOST);
        assertThat(thrown).hasMessageContaining("no keep-alive for 150 s");
        assertThat(world.elapsed()).isBetween(Duration.ofSeconds(150), Duration.ofSeconds(200));
        far.setFaults("");
    }

    private static Device open(SimulatedHost host, String name, String stallMillis) throws RdmaException {
        DeviceOptions options = DeviceOptions.of(name);
        return host.open(
                HiddenFeature.hide(Feature.KEEP_ALIVE, name),
                stallMillis.isEmpty() ? options : options.withSetting("iwarp.stallMillis", stallMillis));
    }
}
