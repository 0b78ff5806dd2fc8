package dev.verbena.iwarp.wire;

import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.Acceptor;
import dev.verbena.ConnectParameters;
import dev.verbena.ConnectRequest;
import dev.verbena.Device;
import dev.verbena.DeviceOptions;
import dev.verbena.Event;
import dev.verbena.Reason;
import dev.verbena.iwarp.IwarpProvider;
import dev.verbena.spi.Provider;
import dev.verbena.testkit.sim.SimulatedHost;
import dev.verbena.testkit.sim.SimulatedWorld;
import dev.verbena.testkit.sim.SimulationOptions;
import dev.verbena.testkit.sim.TcpListenPort;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;

/** One iWARP device in a simulation, and a host for its peers. Closing checks that the device never failed. */
final class Bench implements AutoCloseable {
    static final ConnectParameters DEFAULTS = ConnectParameters.defaults();

    final SimulatedWorld world;
    final SimulatedHost peers;
    final Device device;
    final Acceptor acceptor;

    private final List<Application> applications = new ArrayList<>();

    /** Each setting is like {@code crc=true}. */
    Bench(SimulationOptions options, String... settings) throws IOException {
        this(options, new IwarpProvider(), settings);
    }

    Bench(SimulationOptions options, Provider provider, String... settings) throws IOException {
        world = new SimulatedWorld(options);
        peers = world.addHost("192.0.2.2");
        SimulatedHost host = world.addHost("192.0.2.1");
        device = open(host, provider, settings);
        acceptor = device.connectionManager().listen(new InetSocketAddress(host.address(), 7471));
    }

    static Device open(SimulatedHost host, String... settings) throws IOException {
        return open(host, new IwarpProvider(), settings);
    }

    private static Device open(SimulatedHost host, Provider provider, String... settings) throws IOException {
        // A script decides by its own MPA frame whether there are CRCs.
        DeviceOptions options = DeviceOptions.of("iwarp").withSetting("iwarp.crc", "false");
        for (String setting : settings) {
            String[] parts = setting.split("=", 2);
            options = options.withSetting("iwarp." + parts[0], parts[1]);
        }
        return host.open(provider, options);
    }

    Application newApplication() throws IOException {
        return newApplication(device, 4096);
    }

    Application newApplication(Device on, int memorySize) throws IOException {
        applications.add(new Application(on, memorySize, -1 - applications.size()));
        return applications.getLast();
    }

    /** Opens a TCP connection to the device's listener, and says these bytes. */
    ScriptedPeer call(byte[] opening) throws IOException {
        ScriptedPeer peer = new ScriptedPeer(world, peers.connect(acceptor.localAddress()));
        peer.send(opening);
        return peer;
    }

    ConnectRequest nextRequest() throws IOException {
        return acceptor.next(Duration.ZERO);
    }

    /** Sends a request, has the application accept it, and leaves the reply unread. */
    ScriptedPeer accepted(Application application, String request, ConnectParameters parameters) throws IOException {
        ScriptedPeer peer = call(Mpa.request(request));
        nextRequest().startAccept(application.queuePair, parameters);
        world.settle();
        return peer;
    }

    /** Has the application start to connect, and leaves its request unread. */
    ScriptedPeer calledBy(Application application, ConnectParameters parameters) throws IOException {
        try (TcpListenPort listener = peers.listen(0, 1)) {
            device.connectionManager().startConnect(application.queuePair, listener.localAddress(), parameters);
            world.settle();
            return new ScriptedPeer(world, listener.accept().orElseThrow());
        }
    }

    /** Connects a peer that leaves both sides free to send, with every MSN at 1. */
    ScriptedPeer connect(Application application, boolean crc, int readDepth) throws IOException {
        String request = "%s002 0004 %04x %04x".formatted(crc ? "5" : "1", 0x8000 | readDepth, 0x8000 | readDepth);
        ScriptedPeer peer = accepted(application, request, DEFAULTS.withReadDepths(readDepth, readDepth));
        peer.expect(Mpa.reply(request));
        peer.useCrc(crc);
        peer.send(Segment.write(1, 0, Bytes.NONE));
        application.assertConnected();
        return peer;
    }

    ScriptedPeer connect(Application application) throws IOException {
        return connect(application, false, 16);
    }

    @Override
    public void close() {
        try (world) {
            device.events()
                    .poll(event -> assertThat(event).isNotInstanceOf(Event.DeviceFailed.class), Integer.MAX_VALUE);
            for (Application application : applications) {
                application
                        .queuePair
                        .failure()
                        .ifPresent(failure -> assertThat(failure.reason())
                                .as(failure.message())
                                .isNotEqualTo(Reason.DEVICE_ERROR));
            }
        }
    }
}
