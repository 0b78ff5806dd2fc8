package dev.verbena.roce.wire;

import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.Attributes;
import dev.verbena.Device;
import dev.verbena.DeviceOptions;
import dev.verbena.Event;
import dev.verbena.QueuePairOptions;
import dev.verbena.roce.RoceProvider;
import dev.verbena.testkit.sim.SimulatedHost;
import dev.verbena.testkit.sim.SimulatedWorld;
import dev.verbena.testkit.sim.SimulationOptions;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetSocketAddress;

/** One RoCE device in a simulation. Closing checks that the device never failed. */
final class SimulatedDevice implements AutoCloseable {
    static final int PORT = 4791;

    final SimulatedWorld world;
    final SimulatedHost host;
    final InetSocketAddress address;
    final Device device;

    private final String network;
    private int hosts = 2;

    SimulatedDevice() {
        this("192.0.2.", 8 << 20);
    }

    /** The device's address ends in 2, and those of its peers follow. */
    SimulatedDevice(String network, int socketBuffer) {
        this.network = network;
        world = new SimulatedWorld(SimulationOptions.seeded(1).withBufferSize(socketBuffer));
        host = newHost();
        address = new InetSocketAddress(host.address(), PORT);
        device = open(host);
    }

    SimulatedHost newHost() {
        return world.addHost(network + hosts++);
    }

    static Device open(SimulatedHost host) {
        try {
            return host.open(new RoceProvider(), DeviceOptions.of("roce").withLocalAddress(host.address()));
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    ScriptedConnection connect() throws IOException {
        return connect(Attributes.none());
    }

    ScriptedConnection connect(Attributes terms) throws IOException {
        return connect(terms, 16 * 1024);
    }

    /** Connects a queue pair by hand to a scripted peer on a host of its own. */
    ScriptedConnection connect(Attributes terms, int memorySize) throws IOException {
        ScriptedConnection link = new ScriptedConnection(this, memorySize);
        link.connect(link.mailbox.localAddress(), ScriptedConnection.PEER_QUEUE_PAIR, terms);
        return link;
    }

    ScriptedConnection connectUnreliable(Attributes terms, int memorySize) throws IOException {
        ScriptedConnection link =
                new ScriptedConnection(this, newHost().bind(PORT), memorySize, QueuePairOptions::unreliable);
        link.connect(link.mailbox.localAddress(), ScriptedConnection.PEER_QUEUE_PAIR, terms);
        return link;
    }

    long count(String counter) {
        return device.counters().getOrDefault(counter, -1L);
    }

    @Override
    public void close() {
        try (world) {
            device.events()
                    .poll(event -> assertThat(event).isNotInstanceOf(Event.DeviceFailed.class), Integer.MAX_VALUE);
        }
    }
}
