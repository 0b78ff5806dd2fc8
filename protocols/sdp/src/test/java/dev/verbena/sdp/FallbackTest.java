package dev.verbena.sdp;

import static dev.verbena.testkit.internal.Waits.until;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.verbena.DeviceOptions;
import dev.verbena.Verbena;
import dev.verbena.sdp.jdk.AgentRoutes;
import dev.verbena.sdp.jdk.Router;
import dev.verbena.sdp.jdk.RoutingRules;
import dev.verbena.sdp.jdk.SocketFactories;
import dev.verbena.sdp.mapper.PortMapper;
import dev.verbena.sdp.mapper.PortMapping;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.SocketException;
import java.net.StandardSocketOptions;
import java.nio.channels.spi.SelectorProvider;
import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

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
    void aSilentMappersPortGetsNoByteAndIsNotWaitedForAgain() throws IOException {
        ServerSocket server = plainServer();
        ServerSocket stranger = network.own(new ServerSocket());
        stranger.bind(PortMapping.mapperOf(addressOf(server)));

        assertExchange(connect(agent, server), server);
        assertSaid("nothing answers on its mapper's port");
        assertThat(network.own(stranger.accept()).getInputStream().readAllBytes())
                .isEmpty();

        // With less time than a look-up takes, only a connect that skips it can succeed.
        Socket second = network.own(SocketFactories.sockets(agent).createSocket());
        second.connect(addressOf(server), 490);
        assertExchange(second, server);
    }

    @Test
    void aMapperThatNamesAPortOfNobodysIsNotBelieved() throws IOException {
        ServerSocket server = plainServer();
        ServerSocket gone = plainServer();
        gone.close();
        PortMapping lie = new PortMapping(server.getLocalPort(), true, gone.getLocalPort(), addressOf(gone), true);
        network.own(new PortMapper(SelectorProvider.provider(), addressOf(server), lie)::close);

        assertExchange(connect(agent, server), server);

        assertSaid("does not belong to the user who listens on its port");
    }

    @Test
    void theMapperOfAnotherPortIsNotTakenForThisOnes() throws IOException {
        ServerSocket server = plainServer();
        ServerSocket other = listen(agent);
        PortMapping ofTheOther = new PortMapping(other.getLocalPort(), false, 0, addressOf(other), true);
        network.own(new PortMapper(SelectorProvider.provider(), addressOf(server), ofTheOther)::close);

        assertExchange(connect(agent, server), server);

        assertSaid("the server has not been moved");
    }

    @Test
    void aServerWhoseMappersPortIsTakenStaysOnTcp() throws IOException {
        ServerSocket probe = plainServer();
        network.own(new ServerSocket()).bind(PortMapping.mapperOf(addressOf(probe)));
        probe.close();

        ServerSocket server =
                network.own(SocketFactories.serverSockets(agent).createServerSocket(probe.getLocalPort(), 0, LOOPBACK));

        assertSaid("stays on TCP: its mapper cannot have port");
        assertExchange(network.own(new Socket(LOOPBACK, server.getLocalPort())), server);
    }

    @Test
    void aDeviceThatCannotBeOpenedFailsNoCall() throws IOException {
        AgentRoutes routes = new AgentRoutes(
                SelectorProvider.provider(),
                () -> {
                    throw new IOException("there is no adapter");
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

        assertSaid("has no SDP: there is no adapter");
        assertSaid("stay on TCP: there is no adapter");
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
