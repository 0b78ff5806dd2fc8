package dev.verbena.system.observing;

import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.Connection;
import dev.verbena.Device;
import dev.verbena.DeviceOptions;
import dev.verbena.Listener;
import dev.verbena.RdmaException;
import dev.verbena.iwarp.IwarpProvider;
import dev.verbena.testkit.sim.SimulatedHost;
import dev.verbena.testkit.sim.SimulatedWorld;
import dev.verbena.testkit.sim.SimulationOptions;
import java.lang.foreign.MemorySegment;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;

/** Two simulated hosts. */
final class World implements AutoCloseable {
    static final DeviceOptions IWARP = DeviceOptions.of("iwarp");

    final SimulatedWorld simulation;
    final SimulatedHost serverHost;
    final SimulatedHost clientHost;
    final InetSocketAddress address;

    World() {
        this(SimulationOptions.seeded(1), "192.0.2.");
    }

    World(SimulationOptions options, String addressPrefix) {
        simulation = new SimulatedWorld(options);
        serverHost = simulation.addHost(addressPrefix + 1);
        clientHost = simulation.addHost(addressPrefix + 2);
        address = new InetSocketAddress(serverHost.address(), 7471);
    }

    Device server(DeviceOptions options) throws RdmaException {
        return serverHost.open(new IwarpProvider(), options);
    }

    Device client(DeviceOptions options) throws RdmaException {
        return clientHost.open(new IwarpProvider(), options);
    }

    Ends connect(Device client, Device server) throws RdmaException, InterruptedException, ExecutionException {
        try (Listener listener = server.listen(address)) {
            Future<Connection> accepted = simulation.start("server", listener::accept);
            return new Ends(client.connect(address), await(accepted));
        }
    }

    /** Sends a message from the client to the server, and checks that it arrives. */
    void send(Ends ends, byte[] message) throws RdmaException, InterruptedException, ExecutionException {
        byte[] arrived = new byte[message.length];
        Future<Long> received = simulation.start("server", () -> ends.server.receive(MemorySegment.ofArray(arrived)));
        ends.client.send(MemorySegment.ofArray(message));
        assertThat(await(received)).isEqualTo(message.length);
        assertThat(arrived).isEqualTo(message);
    }

    private <T> T await(Future<T> result) throws InterruptedException, ExecutionException {
        assertThat(simulation.runUntil(result::isDone, Duration.ofMinutes(1))).isTrue();
        return result.get();
    }

    @Override
    public void close() {
        simulation.close();
    }

    record Ends(Connection client, Connection server) {}
}
