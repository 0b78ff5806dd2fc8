package dev.verbena.sdp;

import static dev.verbena.testkit.internal.Waits.until;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.verbena.DeviceOptions;
import dev.verbena.Verbena;
import dev.verbena.sdp.jdk.AgentRoutes;
import dev.verbena.sdp.jdk.Router;
import dev.verbena.sdp.jdk.RoutingRules;
import dev.verbena.sdp.jdk.SocketFactories;
import dev.verbena.sdp.mapper.Confirmer;
import dev.verbena.sdp.mapper.MapperClient;
import dev.verbena.sdp.mapper.PortMapper;
import dev.verbena.sdp.mapper.PortMapping;
import dev.verbena.sdp.mapper.Probes;
import java.io.IOException;
import java.net.ConnectException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.NetworkInterface;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.SocketException;
import java.net.SocketTimeoutException;
import java.net.StandardSocketOptions;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.nio.channels.SocketChannel;
import java.nio.channels.spi.SelectorProvider;
import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Which way the agent's routes take, with peers of each kind. */
class FallbackTest {
    private static final InetAddress LOOPBACK = InetAddress.ofLiteral("127.0.0.1");

    private Network network;
    private Router agent;

    @BeforeEach
    void open() throws IOException {
        network = new Network("agent");
        agent = network.clientRouter;
    }

    @AfterEach
    void close() {
        network.close();
    }

    private ServerSocket plainServer() throws IOException {
        return network.own(new ServerSocket(0, 0, LOOPBACK));
    }

    private ServerSocket listen(Router router) throws IOException {
        return network.own(SocketFactories.serverSockets(router).createServerSocket(0, 0, LOOPBACK));
    }

    private Socket connect(Router router, ServerSocket server) throws IOException {
        return network.own(SocketFactories.sockets(router).createSocket(LOOPBACK, server.getLocalPort()));
    }

    private static InetSocketAddress addressOf(ServerSocket server) {
        return (InetSocketAddress) server.getLocalSocketAddress();
    }

    /** The server speaks first, and each end must get exactly what the other wrote. */
    private static void assertExchange(Socket client, ServerSocket server) throws IOException {
        try (Socket accepted = server.accept()) {
            assertThat(accepted.getRemoteSocketAddress()).isEqualTo(client.getLocalSocketAddress());
            assertThat(accepted.getLocalPort()).isEqualTo(server.getLocalPort()).isEqualTo(client.getPort());
            accepted.getOutputStream().write(1);
            assertThat(client.getInputStream().read()).isOne();
            client.getOutputStream().write(2);
            client.shutdownOutput();
            assertThat(accepted.getInputStream().readAllBytes()).containsExactly(2);
        }
        assertThat(client.getInputStream().readAllBytes()).isEmpty();
    }

    private void assertSaid(String text) {
        assertThat(network.notices).anyMatch(notice -> notice.contains(text));
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aPlainClientWhosePortWasAnnouncedReachesTheProgram(boolean isChannel) throws IOException {
        ServerSocket server = isChannel
                ? network.own(network.serverChannels().openServerSocketChannel())
                        .bind(new InetSocketAddress(LOOPBACK, 0))
                        .socket()
                : listen(agent);
        server.setSoTimeout(10_000);
        assertExchange(connectAnnounced(server), server);

        Socket speaksFirst = connectAnnounced(server);
        speaksFirst.getOutputStream().write(new byte[] {-1, 2, 3});
        speaksFirst.shutdownOutput();

        try (Socket accepted = server.accept()) {
            assertThat(accepted.getSoTimeout()).isZero();
            assertThat(accepted.getInputStream().available()).isEqualTo(3);
            assertThat(accepted.getInputStream().readAllBytes()).containsExactly(-1, 2, 3);
        }
        assertThat(speaksFirst.getInputStream().readAllBytes()).isEmpty();
    }

    private Socket connectAnnounced(ServerSocket server) throws IOException {
        Socket plain = network.own(new Socket());
        Probes.bind(plain, LOOPBACK);
        assertThat(Probes.announce(network.own(new Socket()), addressOf(server), plain))
                .isTrue();
        plain.connect(addressOf(server));
        return plain;
    }

    @Test
    void aConnectToPortZeroFailsWithoutANotice() {
        assertThatThrownBy(() -> SocketFactories.sockets(agent).createSocket(LOOPBACK, 0))
                .isInstanceOf(IOException.class);
        assertThat(network.notices).isEmpty();
    }

    @Test
    void onePortServesSharedMemorySdpAndTcp() throws IOException {
        ServerSocket server = listen(agent);
        assertSaid("takes shared memory, SDP on iwarp");

        assertExchange(connect(agent, server), server);
        assertSaid("go through shared memory");
        assertThat(network.rings.counters()).containsEntry("bytes_sent", 2L).containsEntry("bytes_received", 2L);

        assertExchange(connect(network.agent(RoutingRules.ALL, false), server), server);
        assertSaid("go by SDP on iwarp");

        assertExchange(network.own(new Socket(LOOPBACK, server.getLocalPort())), server);
        until(() -> network.notices.stream().anyMatch(notice -> notice.endsWith("come by plain TCP")));
    }

    @Test
    void aPlainServerGetsOneConnectionAndOnlyWhatWasWritten() throws IOException {
        ServerSocket server = plainServer();

        assertExchange(connect(agent, server), server);

        assertSaid("stay on TCP: the server has not been moved");
        server.setSoTimeout(1);
        assertThatThrownBy(server::accept).hasMessageContaining("timed out");
    }

    @Test
    void theAgentAndTheLibraryMeetInBothRoles() throws IOException {
        Sdp sdp = network.own(Sdp.on(network.own(Verbena.open(DeviceOptions.of("iwarp")))));
        ServerSocket ofTheLibrary = network.own(sdp.serverSocketFactory().createServerSocket(0, 0, LOOPBACK));
        ServerSocket ofTheAgent = listen(agent);

        assertExchange(connect(agent, ofTheLibrary), ofTheLibrary);
        assertExchange(network.own(sdp.socketFactory().createSocket(LOOPBACK, ofTheAgent.getLocalPort())), ofTheAgent);

        assertThat(sdp.counters()).containsEntry("connections_made", 1L).containsEntry("connections_accepted", 1L);
    }

    @Test
    void aWildcardServerIsFoundAtAnotherOfItsAddresses() throws IOException {
        ServerSocket server = network.own(SocketFactories.serverSockets(agent).createServerSocket(0));

        assertExchange(
                network.own(SocketFactories.sockets(agent).createSocket("127.0.0.9", server.getLocalPort())), server);

        assertSaid("go through shared memory");
    }

    @Test
    void aSilentMappersPortGetsNoByteAndFailsNoConnect() throws IOException {
        ServerSocket server = plainServer();
        ServerSocket stranger = network.own(new ServerSocket());
        stranger.bind(PortMapping.mappersOf(addressOf(server)).getFirst());
        Socket client = network.own(SocketFactories.sockets(agent).createSocket());

        // That is less than a look-up would wait otherwise.
        client.connect(addressOf(server), 200);

        assertExchange(client, server);
        assertSaid("nothing answers on its mapper's port");
        assertThat(network.own(stranger.accept()).getInputStream().readAllBytes())
                .isEmpty();
    }

    @Test
    void aSilentMapperIsNotWaitedForAgain() throws IOException {
        InetSocketAddress server = addressOf(plainServer());
        ServerSocket stranger = network.own(new ServerSocket());
        stranger.bind(PortMapping.mappersOf(server).getFirst());
        MapperClient mappers = new MapperClient(SelectorProvider.provider(), _ -> {});

        for (int round = 0; round < 2; round++) {
            assertThatThrownBy(() -> mappers.lookUp(server, 50)).hasMessageStartingWith("nothing answers");
        }

        stranger.accept().close();
        stranger.setSoTimeout(1);
        assertThatThrownBy(stranger::accept).isInstanceOf(SocketTimeoutException.class);
    }

    @Test
    void aMapperCannotStandInForAPortOnWhichNobodyListens() throws IOException {
        ServerSocket impostor = listen(agent);
        int shmPort = new MapperClient(SelectorProvider.provider(), _ -> {})
                .lookUp(addressOf(impostor), 10_000)
                .mapping()
                .shmPort();
        ServerSocket gone = plainServer();
        gone.close();
        PortMapping lie = new PortMapping(gone.getLocalPort(), false, shmPort, addressOf(gone), true);
        network.own(new PortMapper(SelectorProvider.provider(), addressOf(gone), lie, new Confirmer())::close);

        assertThatThrownBy(() -> connect(agent, gone)).isInstanceOf(ConnectException.class);
    }

    @Test
    void theWildcardOfIpv6ReachesAPlainServerOnItsLoopback() throws IOException {
        InetAddress loopback = InetAddress.ofLiteral("::1");
        assumeTrue(NetworkInterface.getByInetAddress(loopback) != null);
        ServerSocket server = network.own(new ServerSocket(0, 0, loopback));
        SocketChannel client = network.own(network.clientChannels().openSocketChannel());

        client.connect(new InetSocketAddress("::", server.getLocalPort()));

        assertExchange(client.socket(), server);
    }

    @Test
    void aConnectThatFailsBeforeTheChannelIsRegisteredIsReportedByTheSelector() throws IOException {
        ServerSocket server = plainServer();
        Socket first = network.own(new Socket());
        first.setReuseAddress(true);
        first.bind(new InetSocketAddress(LOOPBACK, 0));
        first.connect(addressOf(server));
        SocketChannel client = network.own(network.clientChannels().openSocketChannel());
        Selector selector = network.own(client.provider().openSelector());
        client.setOption(StandardSocketOptions.SO_REUSEADDR, true)
                .bind(first.getLocalSocketAddress())
                .configureBlocking(false);

        assertThatThrownBy(() -> {
                    // A second connection between the same two ports fails within the call.
                    client.connect(addressOf(server));
                    until(() -> catchThrowable(() -> client.getOption(StandardSocketOptions.TCP_NODELAY)) != null);
                    client.register(selector, SelectionKey.OP_CONNECT);
                    assertThat(selector.select()).isOne();
                    client.finishConnect();
                })
                .isInstanceOf(SocketException.class);
    }

    @Test
    void aMapperThatNamesAPortOfNobodysIsNotBelieved() throws IOException {
        ServerSocket server = plainServer();
        ServerSocket gone = plainServer();
        gone.close();
        PortMapping lie = new PortMapping(server.getLocalPort(), true, gone.getLocalPort(), addressOf(gone), true);
        network.own(new PortMapper(SelectorProvider.provider(), addressOf(server), lie, new Confirmer())::close);

        assertExchange(connect(agent, server), server);

        assertSaid("does not belong to the user who listens on its port");
    }

    @Test
    void theMapperOfAnotherPortIsNotTakenForThisOnes() throws IOException {
        ServerSocket server = plainServer();
        ServerSocket other = listen(agent);
        PortMapping ofTheOther = new PortMapping(other.getLocalPort(), false, 0, addressOf(other), true);
        network.own(new PortMapper(SelectorProvider.provider(), addressOf(server), ofTheOther, new Confirmer())::close);

        assertExchange(connect(agent, server), server);

        assertSaid("the server has not been moved");
    }

    @Test
    void serversWhoseMappersWantTheSamePortAreAllMoved() throws IOException {
        ServerSocket probe = plainServer();
        probe.close();
        PortMapping ofAnother = new PortMapping(1, false, 0, addressOf(probe), true);
        for (int others = 0; others < 3; others++) {
            network.own(
                    new PortMapper(SelectorProvider.provider(), addressOf(probe), ofAnother, new Confirmer())::close);
        }
        ServerSocket server =
                network.own(SocketFactories.serverSockets(agent).createServerSocket(probe.getLocalPort(), 0, LOOPBACK));

        assertExchange(connect(agent, server), server);

        assertSaid("go through shared memory");
    }

    @Test
    void aMapperBehindAServiceThatSaysNothingIsFoundInTheBackground() throws IOException {
        InetSocketAddress server = addressOf(plainServer());
        ServerSocket stranger = network.own(new ServerSocket());
        stranger.bind(PortMapping.mappersOf(server).getFirst());
        PortMapping mapping = new PortMapping(server.getPort(), true, 0, server, true);
        PortMapper mapper = new PortMapper(SelectorProvider.provider(), server, mapping, new Confirmer());
        network.own(mapper::close);
        MapperClient mappers = new MapperClient(SelectorProvider.provider(), Runnable::run);
        assertThatThrownBy(() -> mappers.lookUp(server, 20)).hasMessageStartingWith("nothing answers");

        assertThat(mappers.lookUp(server, 10_000).mapping()).isEqualTo(mapping);

        mapper.close();
        stranger.close();
        network.own(new PortMapper(SelectorProvider.provider(), server, mapping, new Confirmer())::close);
        assertThat(mappers.lookUp(server, 10_000).mapping())
                .as("after a restart on the first port")
                .isEqualTo(mapping);
    }

    @Test
    void aServerWhoseMappersPortsAreAllTakenStaysOnTcp() throws IOException {
        ServerSocket probe = plainServer();
        for (InetSocketAddress mapper : PortMapping.mappersOf(addressOf(probe))) {
            network.own(new ServerSocket()).bind(mapper);
        }
        probe.close();

        ServerSocket server =
                network.own(SocketFactories.serverSockets(agent).createServerSocket(probe.getLocalPort(), 0, LOOPBACK));

        assertSaid("stays on TCP: its mapper can have none of the ports");
        assertExchange(network.own(new Socket(LOOPBACK, server.getLocalPort())), server);
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void aDeviceThatCannotBeOpenedFailsNoCall(boolean isChecked) throws IOException {
        AgentRoutes routes = new AgentRoutes(
                SelectorProvider.provider(),
                () -> {
                    if (isChecked) {
                        throw new IOException("there is no adapter");
                    }
                    throw new UnsatisfiedLinkError("there is no adapter");
                },
                null,
                network.notices::add,
                () -> {});
        Router broken =
                new Router(RoutingRules.ALL, routes, SelectorProvider.provider(), Socket::new, ServerSocket::new);

        for (List<Router> ends : List.of(List.of(agent, broken), List.of(broken, agent))) {
            ServerSocket server = listen(ends.getFirst());
            assertExchange(connect(ends.getLast(), server), server);
        }

        String reason = (isChecked ? "" : "java.lang.UnsatisfiedLinkError: ") + "there is no adapter";
        assertSaid("has no SDP: " + reason);
        assertSaid("stay on TCP: " + reason);
    }

    @Test
    void aClientThatIsBoundKeepsItsAddress() throws IOException {
        ServerSocket server = listen(agent);
        InetAddress own = InetAddress.ofLiteral("127.0.0.7");

        Socket client =
                network.own(SocketFactories.sockets(agent).createSocket(LOOPBACK, server.getLocalPort(), own, 0));

        assertThat(client.getLocalAddress()).isEqualTo(own);
        assertExchange(client, server);
        assertSaid("has bound the socket");
    }

    @Test
    void listenersThatShareAPortStayOnTcp() throws IOException {
        ServerSocket server = network.own(SocketFactories.serverSockets(agent).createServerSocket());
        server.setOption(StandardSocketOptions.SO_REUSEPORT, true).bind(new InetSocketAddress(LOOPBACK, 0));

        assertExchange(connect(agent, server), server);

        assertSaid("SO_REUSEPORT");
        assertThat(network.rings.counters()).containsEntry("connections_made", 0L);
    }

    @Test
    void aFullBacklogLeavesLaterClientsToTcp() throws IOException {
        ServerSocket server = network.own(SocketFactories.serverSockets(agent).createServerSocket(0, 2, LOOPBACK));
        List<Socket> clients = List.of(connect(agent, server), connect(agent, server), connect(agent, server));

        for (Socket client : clients) {
            assertExchange(client, server);
        }

        assertThat(network.rings.counters()).containsEntry("connections_made", 2L);
    }

    @Test
    void aClosedPortIsFreeAtOnceAndResetsWhatItHasNotAccepted() throws IOException {
        int port = 0;
        for (int round = 0; round < 20; round++) {
            try (ServerSocket server = SocketFactories.serverSockets(agent).createServerSocket(port, 0, LOOPBACK)) {
                port = server.getLocalPort();
                Socket unaccepted = connect(agent, server);
                server.close();
                assertThatThrownBy(unaccepted.getInputStream()::read).isInstanceOf(SocketException.class);
            }
        }
        assertThat(network.rings.counters()).containsEntry("connections_made", 20L);
    }

    @Test
    void anAddressWithoutARuleIsNamed() throws IOException {
        Router elsewhere = network.agent(RoutingRules.of("connect 192.0.2.1 1"), true);
        ServerSocket server = listen(elsewhere);

        assertExchange(connect(elsewhere, server), server);

        assertThat(network.notices)
                .containsExactly(
                        "the server on 127.0.0.1:" + server.getLocalPort() + " stays on TCP: no rule covers it",
                        "connections to 127.0.0.1:" + server.getLocalPort() + " stay on TCP: no rule covers it");
    }
}
