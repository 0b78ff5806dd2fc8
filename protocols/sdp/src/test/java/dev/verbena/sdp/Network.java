package dev.verbena.sdp;

import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.Device;
import dev.verbena.DeviceOptions;
import dev.verbena.GuardOptions;
import dev.verbena.Verbena;
import dev.verbena.common.Closer;
import dev.verbena.sdp.jdk.AgentRoutes;
import dev.verbena.sdp.jdk.Router;
import dev.verbena.sdp.jdk.RoutingRules;
import dev.verbena.sdp.jdk.SocketFactories;
import dev.verbena.sdp.shm.RingStack;
import dev.verbena.sdp.stream.SdpStack;
import dev.verbena.testkit.Pair;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.Proxy;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.nio.channels.spi.SelectorProvider;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import javax.net.ServerSocketFactory;
import javax.net.SocketFactory;

/**
 * Where a test's sockets come from. It closes what it is given. The kinds are the JDK's TCP, SDP on two guarded devices, and these with the routes of the
 * agent: "unmoved" without a rule, "agent" in shared memory, "agent-sdp" without it, "plain-server" and "plain-client".
 */
final class Network implements AutoCloseable {
    final InetAddress serverAddress;
    Sdp client;
    Sdp server;
    Router clientRouter;
    Router serverRouter;
    final List<String> notices = new CopyOnWriteArrayList<>();
    RingStack rings;
    private final Closer owned = new Closer();
    private final List<Device> devices = new ArrayList<>();

    Network(String kind) throws IOException {
        InetAddress clientAddress = InetAddress.ofLiteral(System.getProperty("sdp.address", "127.0.0.1"));
        serverAddress = kind.equals("roce") ? InetAddress.ofLiteral("127.0.0.2") : clientAddress;
        switch (kind) {
            case "tcp" -> {}
            case "unmoved" -> clientRouter = serverRouter = agent(RoutingRules.of("connect 192.0.2.1 1"), false);
            case "agent", "agent-sdp" -> clientRouter = serverRouter = agent(RoutingRules.ALL, kind.equals("agent"));
            case "plain-server" -> clientRouter = agent(RoutingRules.ALL, true);
            case "plain-client" -> serverRouter = agent(RoutingRules.ALL, true);
            default -> {
                client = open(kind, clientAddress);
                server = open(kind, serverAddress);
            }
        }
    }

    Router agent(RoutingRules rules, boolean sharesMemory) throws IOException {
        Device device = own(Verbena.open(
                DeviceOptions.of("iwarp").withSetting("shm", "false").withGuard(GuardOptions.defaults())));
        devices.add(device);
        SdpStack stack = own(new SdpStack(device, false, _ -> true));
        rings = sharesMemory ? new RingStack(SelectorProvider.provider()) : null;
        return new Router(
                rules,
                new AgentRoutes(SelectorProvider.provider(), () -> stack, rings, notices::add, () -> {}),
                SelectorProvider.provider(),
                () -> new Socket(Proxy.NO_PROXY),
                ServerSocket::new);
    }

    /** Plain "iwarp" goes through shared memory where it can. The lab asks for "native". */
    static String[] kinds() {
        return System.getProperty("sdp.networks", "tcp,iwarp,iwarp-wire,roce,agent,agent-sdp,plain-server,plain-client")
                .split(",", -1);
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
        if (clientRouter != null) {
            return SocketFactories.sockets(clientRouter);
        }
        return client == null ? SocketFactory.getDefault() : client.socketFactory();
    }

    SelectorProvider clientChannels() {
        return client == null ? channelsOf(clientRouter) : client.selectorProvider();
    }

    SelectorProvider serverChannels() {
        return server == null ? channelsOf(serverRouter) : server.selectorProvider();
    }

    static SelectorProvider channelsOf(Router router) {
        return router == null ? SelectorProvider.provider() : new SdpSelectorProvider(router);
    }

    ServerSocketFactory serverSockets() {
        if (serverRouter != null) {
            return SocketFactories.serverSockets(serverRouter);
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
