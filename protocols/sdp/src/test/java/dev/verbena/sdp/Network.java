package dev.verbena.sdp;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.fail;

import dev.verbena.Device;
import dev.verbena.DeviceOptions;
import dev.verbena.GuardOptions;
import dev.verbena.Verbena;
import dev.verbena.common.Closer;
import dev.verbena.sdp.jdk.Router;
import dev.verbena.sdp.jdk.RoutingRules;
import dev.verbena.sdp.jdk.SocketFactories;
import dev.verbena.testkit.Pair;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.nio.channels.spi.SelectorProvider;
import java.util.ArrayList;
import java.util.List;
import javax.net.ServerSocketFactory;
import javax.net.SocketFactory;

/** Where a test's sockets come from: the JDK's TCP, SDP on two guarded devices, or TCP behind our sockets ("unmoved"). It closes what it is given. */
final class Network implements AutoCloseable {
    final InetAddress serverAddress;
    Sdp client;
    Sdp server;
    private Router unmoved;
    private final Closer owned = new Closer();
    private final List<Device> devices = new ArrayList<>();

    Network(String kind) throws IOException {
        InetAddress clientAddress = InetAddress.ofLiteral(System.getProperty("sdp.address", "127.0.0.1"));
        serverAddress = kind.equals("roce") ? InetAddress.ofLiteral("127.0.0.2") : clientAddress;
        if (kind.equals("unmoved")) {
            unmoved = new Router(
                    RoutingRules.of("connect 192.0.2.1 1"),
                    () -> fail("no rule covers a test's address"),
                    SelectorProvider.provider(),
                    Socket::new,
                    ServerSocket::new);
        } else if (!kind.equals("tcp")) {
            client = open(kind, clientAddress);
            server = open(kind, serverAddress);
        }
    }

    /** Plain "iwarp" goes through shared memory where it can. The lab asks for "native". */
    static String[] kinds() {
        return System.getProperty("sdp.networks", "tcp,iwarp,iwarp-wire,roce").split(",", -1);
    }

    private Sdp open(String kind, InetAddress address) throws IOException {
        DeviceOptions options = kind.equals("iwarp-wire")
                ? DeviceOptions.of("iwarp").withSetting("shm", "false")
                : DeviceOptions.of(kind);
        devices.add(own(Verbena.open(options.withLocalAddress(address).withGuard(GuardOptions.defaults()))));
        return own(Sdp.on(devices.getLast()));
    }

    <T extends AutoCloseable> T own(T thing) {
        return owned.add(thing);
    }

    SocketFactory sockets() {
        if (unmoved != null) {
            return SocketFactories.sockets(unmoved);
        }
        return client == null ? SocketFactory.getDefault() : client.socketFactory();
    }

    SelectorProvider clientChannels() {
        return client == null ? tcpChannels() : client.selectorProvider();
    }

    SelectorProvider serverChannels() {
        return server == null ? tcpChannels() : server.selectorProvider();
    }

    private SelectorProvider tcpChannels() {
        return unmoved == null ? SelectorProvider.provider() : new SdpSelectorProvider(unmoved);
    }

    ServerSocketFactory serverSockets() {
        if (unmoved != null) {
            return SocketFactories.serverSockets(unmoved);
        }
        return server == null ? ServerSocketFactory.getDefault() : server.serverSocketFactory();
    }

    ServerSocket listen() throws IOException {
        return listen(0);
    }

    ServerSocket listen(int port) throws IOException {
        return own(serverSockets().createServerSocket(port, 0, serverAddress));
    }

    Socket connect(ServerSocket listener) throws IOException {
        return own(sockets().createSocket(serverAddress, listener.getLocalPort()));
    }

    Pair<Socket> socketPair() throws IOException {
        try (ServerSocket listener = listen()) {
            return new Pair<>(connect(listener), own(listener.accept()));
        }
    }

    ServerSocketChannel listenByChannel() throws IOException {
        return own(serverChannels().openServerSocketChannel()).bind(new InetSocketAddress(serverAddress, 0));
    }

    Pair<SocketChannel> channelPair() throws IOException {
        try (ServerSocketChannel listener = listenByChannel()) {
            SocketChannel near = own(clientChannels().openSocketChannel());
            near.connect(listener.getLocalAddress());
            return new Pair<>(near, own(listener.accept()));
        }
    }

    @Override
    public void close() {
        owned.close();
        assertThat(devices).flatMap(device -> device.guard().reports()).isEmpty();
    }
}
