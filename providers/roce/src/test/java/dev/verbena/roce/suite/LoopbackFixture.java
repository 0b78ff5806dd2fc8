package dev.verbena.roce.suite;

import dev.verbena.Device;
import dev.verbena.DeviceOptions;
import dev.verbena.Verbena;
import dev.verbena.testkit.relay.UdpRelay;
import dev.verbena.testkit.suite.Fixture;
import dev.verbena.testkit.suite.Relay;
import java.io.Closeable;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.DatagramSocket;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.SocketException;
import java.net.StandardProtocolFamily;
import java.util.ArrayList;
import java.util.List;
import java.util.function.UnaryOperator;

/** RoCE devices on loopback addresses, all on one UDP port that the system picked. */
final class LoopbackFixture implements Fixture {
    private static final InetAddress CLIENT = InetAddress.ofLiteral("127.0.0.1");
    private static final InetAddress SERVER = InetAddress.ofLiteral("127.0.0.2");

    private static final InetAddress SILENT = InetAddress.ofLiteral("127.0.0.3");
    private static final InetAddress IPV6 = InetAddress.ofLiteral("::1");

    private final DeviceOptions options;
    private final int scaleDown;
    private final int port;
    private final List<Closeable> opened = new ArrayList<>();

    LoopbackFixture(DeviceOptions options, int scaleDown) {
        try {
            DatagramSocket silent = new DatagramSocket(0, SILENT);
            opened.add(silent);
            port = silent.getLocalPort();
        } catch (SocketException e) {
            throw new UncheckedIOException(e);
        }
        this.options = options.withSetting("roce.port", String.valueOf(port));
        this.scaleDown = scaleDown;
    }

    /** IPv6 has one loopback address, so that client finds its port taken and moves. */
    @Override
    public Device openClient(StandardProtocolFamily family, UnaryOperator<DeviceOptions> suiteOptions)
            throws IOException {
        return Verbena.open(
                suiteOptions.apply(family == StandardProtocolFamily.INET ? options.withLocalAddress(CLIENT) : options));
    }

    @Override
    public Device openServer(StandardProtocolFamily family, UnaryOperator<DeviceOptions> suiteOptions)
            throws IOException {
        return Verbena.open(suiteOptions.apply(options));
    }

    @Override
    public InetSocketAddress listenAddress(StandardProtocolFamily family) {
        return new InetSocketAddress(family == StandardProtocolFamily.INET ? SERVER : IPV6, 0);
    }

    /** A port of the server's connection manager, which picks none this low. */
    @Override
    public InetSocketAddress refusingPeer() {
        return new InetSocketAddress(SERVER, 1);
    }

    @Override
    public InetSocketAddress unroutablePeer() {
        return new InetSocketAddress(IPV6, 1);
    }

    @Override
    public InetSocketAddress silentPeer() {
        return new InetSocketAddress(SILENT, 1);
    }

    @Override
    public Relay relayTo(InetSocketAddress server) throws IOException {
        UdpRelay relay = new UdpRelay(
                UdpRelay.bind("127.0.1." + opened.size(), port),
                UdpRelay.bind("127.0.2." + opened.size(), port),
                CLIENT,
                server);
        opened.add(relay);
        return relay;
    }

    @Override
    public int scaleDown() {
        return scaleDown;
    }

    @Override
    public void close() throws IOException {
        for (Closeable closeable : opened) {
            closeable.close();
        }
    }
}
