package dev.verbena.sdp.mapper;

import static dev.verbena.testkit.internal.Waits.until;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.verbena.common.Closer;
import dev.verbena.sdp.stream.ServingThread;
import java.io.DataOutputStream;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.channels.spi.SelectorProvider;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** What a client believes when the kernel cannot say who owns a mapper, as for another host. */
class ConfirmationTest {
    private static final InetAddress LOOPBACK = InetAddress.ofLiteral("127.0.0.1");
    private static final SelectorProvider JDK = SelectorProvider.provider();

    private final Closer owned = new Closer();
    private final MapperClient client = new MapperClient(JDK, _ -> {}, false);
    private final Confirmer confirmer = new Confirmer();

    /** The connections that reach the server's program. */
    private final List<Socket> accepted = new CopyOnWriteArrayList<>();

    private ServerSocket port;
    private InetSocketAddress server;

    @BeforeEach
    void listen() throws IOException {
        port = owned.add(new ServerSocket(0, 0, LOOPBACK));
        server = (InetSocketAddress) port.getLocalSocketAddress();
        confirmer.start(() -> true);
    }

    @AfterEach
    void close() {
        owned.close();
        accepted.forEach(Closer::closeOrWarn);
    }

    private PortMapping startMapper(boolean servesTcp, int sdpPort, boolean isIwarp) throws IOException {
        PortMapping mapping =
                new PortMapping(server.getPort(), servesTcp, 0, new InetSocketAddress(LOOPBACK, sdpPort), isIwarp);
        owned.add(new PortMapper(JDK, server, mapping, confirmer)::close);
        return mapping;
    }

    /** A plain server greets with what it is given. */
    private void serve(boolean isMoved, byte[] greeting) {
        ServingThread thread = new ServingThread("server", port, () -> {
            Socket socket = port.accept();
            if (!(isMoved && confirmer.take(socket, _ -> accepted.add(socket)))) {
                accepted.add(socket);
                socket.getOutputStream().write(greeting);
            }
        });
        owned.add(thread::close);
        thread.start();
    }

    private void assertNotBelieved(String reason) {
        assertThatThrownBy(() -> client.lookUp(server, 10_000))
                .hasMessageStartingWith("its port has not confirmed")
                .hasMessageContaining(reason);
    }

    @Test
    void aMovedServerConfirmsAndItsProgramSeesNothing() throws IOException {
        PortMapping mapping = startMapper(true, 9, true);
        serve(true, new byte[0]);

        for (int round = 0; round < 50; round++) {
            assertThat(client.lookUp(server, 10_000).mapping()).isEqualTo(mapping);
        }

        assertThat(accepted).isEmpty();
    }

    @Test
    void anImpostorGetsNoClientOfAServerThatSpeaksFirst() throws IOException {
        startMapper(true, 9, true);
        serve(false, new byte[PortMapping.BYTES]);

        assertNotBelieved("it has another answer");
        assertNotBelieved("it has another answer");

        assertThat(accepted).as("the impostor is not asked again").hasSize(1);
    }

    @Test
    void anImpostorGetsNoClientOfASilentServerAndThatGetsNoByte() throws IOException {
        startMapper(true, 9, true);
        serve(false, new byte[0]);

        assertNotBelieved("timed out");

        until(() -> accepted.size() == 1);
        assertThat(accepted.getFirst().getInputStream().available()).isZero();
    }

    @Test
    void anImpostorCannotDenyThatThePortServesTcp() throws IOException {
        startMapper(false, server.getPort(), false);

        assertNotBelieved("it serves TCP");
    }

    @Test
    void aServerOfSdpAloneIsBelievedForItsOwnPort() throws IOException {
        PortMapping mapping = startMapper(false, server.getPort(), false);
        port.close();

        assertThat(client.lookUp(server, 10_000).mapping()).isEqualTo(mapping);
    }

    @Test
    void aServerOfSdpAloneIsNotBelievedForAnotherPort() throws IOException {
        startMapper(false, 9, true);

        assertNotBelieved("names another port");
    }

    @Test
    void aServerThatIsNotAcceptingSaysSoAndIsAskedAgain() throws IOException {
        PortMapping mapping = startMapper(true, 9, true);
        serve(true, new byte[0]);
        confirmer.start(() -> false);
        assertNotBelieved("the server is busy");

        confirmer.start(() -> true);

        assertThat(client.lookUp(server, 10_000).mapping()).isEqualTo(mapping);
    }

    private int announce(InetAddress host, int from) throws IOException {
        Socket mapper = owned.add(new Socket());
        mapper.connect(PortMapping.mappersOf(server).getFirst());
        PortMapping.read(mapper.getInputStream());
        DataOutputStream out = new DataOutputStream(mapper.getOutputStream());
        out.write(4);
        out.write(host.getAddress());
        out.writeShort(from);
        return mapper.getInputStream().read();
    }

    @Test
    void anotherHostsPortCannotBeAnnounced() throws IOException {
        startMapper(true, 9, true);

        assertThat(announce(InetAddress.ofLiteral("127.0.0.8"), 20_000)).isEqualTo(-1);
    }

    @Test
    void anEphemeralPortCannotBeAnnounced() throws IOException {
        startMapper(true, 9, true);
        Socket plain = owned.add(new Socket(LOOPBACK, server.getPort()));
        plain.shutdownOutput();

        assertThat(announce(LOOPBACK, plain.getLocalPort())).isEqualTo(-1);

        serve(true, new byte[] {1});
        assertThat(plain.getInputStream().read()).isOne();
    }

    @Test
    void aServerCanStartOnThePortOfAProbe() throws IOException {
        Socket probe = owned.add(JDK.openSocketChannel()).socket();
        Probes.bind(probe, LOOPBACK);
        probe.connect(server);

        assertThat(owned.add(new ServerSocket(probe.getLocalPort(), 0, LOOPBACK))
                        .isBound())
                .isTrue();
    }

    @Test
    void onlyThisHostIsAdmittedWithoutAConfirmation() {
        assertThat(confirmer.admits(LOOPBACK, LOOPBACK)).isTrue();
        assertThat(confirmer.admits(InetAddress.ofLiteral("192.0.2.200"), LOOPBACK))
                .isFalse();
    }
}
