package dev.verbena.iwarp.suite;

import static java.net.StandardProtocolFamily.INET;

import dev.verbena.Device;
import dev.verbena.DeviceOptions;
import dev.verbena.Verbena;
import dev.verbena.testkit.relay.TcpRelay;
import dev.verbena.testkit.suite.Fixture;
import dev.verbena.testkit.suite.Relay;
import java.io.Closeable;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.StandardProtocolFamily;
import java.util.ArrayList;
import java.util.List;
import java.util.function.UnaryOperator;

/** iWARP devices on loopback. Each peer that misbehaves is a socket of this fixture's own. */
final class LoopbackFixture implements Fixture {
    private static final InetAddress IPV4 = InetAddress.ofLiteral("127.0.0.1");
    private static final InetAddress IPV6 = InetAddress.ofLiteral("::1");

    private final DeviceOptions options;
    private final int scaleDown;
    private final List<Closeable> opened = new ArrayList<>();

    LoopbackFixture(DeviceOptions options, int scaleDown) {
        this.options = options;
        this.scaleDown = scaleDown;
    }

    /** The IPv4 client is tied to its address, which leaves it no route to IPv6. The others ask the routing table. */
    @Override
    public Device openClient(StandardProtocolFamily family, UnaryOperator<DeviceOptions> suiteOptions)
            throws IOException {
        return Verbena.open(suiteOptions.apply(family == INET ? options.withLocalAddress(IPV4) : options));
    }

    @Override
    public Device openServer(StandardProtocolFamily family, UnaryOperator<DeviceOptions> suiteOptions)
            throws IOException {
        return Verbena.open(suiteOptions.apply(options));
    }

    @Override
    public InetSocketAddress listenAddress(StandardProtocolFamily family) {
        return new InetSocketAddress(family == INET ? IPV4 : IPV6, 0);
    }

    @Override
    public InetSocketAddress refusingPeer() throws IOException {
        return portWithoutListener(IPV4);
    }

    @Override
    public InetSocketAddress unroutablePeer() throws IOException {
        return portWithoutListener(IPV6);
    }

    /** The socket keeps any other program from taking the port. */
    private InetSocketAddress portWithoutListener(InetAddress address) throws IOException {
        Socket socket = closeLater(new Socket());
        socket.bind(new InetSocketAddress(address, 0));
        return new InetSocketAddress(address, socket.getLocalPort());
    }

    /** The kernel completes TCP's handshake, and nobody answers MPA's. */
    @Override
    public InetSocketAddress silentPeer() throws IOException {
        return new InetSocketAddress(
                IPV4, closeLater(new ServerSocket(0, 64, IPV4)).getLocalPort());
    }

    @Override
    public Relay relayTo(InetSocketAddress server) throws IOException {
        return closeLater(new TcpRelay(server));
    }

    @Override
    public int scaleDown() {
        return scaleDown;
    }

    @Override
    public boolean negotiatesReadDepths() {
        return !"1".equals(options.settings().get("iwarp.mpaRevision"));
    }

    private <T extends Closeable> T closeLater(T closeable) {
        opened.add(closeable);
        return closeable;
    }

    @Override
    public void close() throws IOException {
        for (Closeable closeable : opened) {
            closeable.close();
        }
    }
}
