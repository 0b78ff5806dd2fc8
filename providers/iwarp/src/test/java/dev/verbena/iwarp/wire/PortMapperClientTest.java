package dev.verbena.iwarp.wire;

import static dev.verbena.iwarp.wire.Bench.DEFAULTS;
import static dev.verbena.iwarp.wire.Bytes.hex;
import static java.util.Objects.requireNonNull;
import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.ConnectParameters;
import dev.verbena.Device;
import dev.verbena.Reason;
import dev.verbena.testkit.sim.Mailbox;
import dev.verbena.testkit.sim.Mailbox.Datagram;
import dev.verbena.testkit.sim.SimulatedHost;
import dev.verbena.testkit.sim.SimulatedWorld;
import dev.verbena.testkit.sim.SimulationOptions;
import dev.verbena.testkit.sim.TcpListenPort;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The device connects to port 7471 (1d2f) of a host whose iwpmd is a script, and has moved the listener to 40000 (9c40). */
class PortMapperClientTest {
    private static final String OWN = "c0000201 000000000000000000000000";
    private static final String PEER = "c0000202 000000000000000000000000";

    @AutoClose
    private final SimulatedWorld world = new SimulatedWorld(SimulationOptions.seeded(1));

    private final SimulatedHost near = world.addHost("192.0.2.1");
    private SimulatedHost far = world.addHost("192.0.2.2");
    private Device device = Bench.open(near);
    private Mailbox mapper = far.bind(3935);
    private TcpListenPort moved = far.listen(40000, 1);
    private int established;

    PortMapperClientTest() throws IOException {}

    @AfterEach
    void noSocketIsLeft() {
        world.runFor(Duration.ofMinutes(1));
        assertThat(world.openSockets()).isLessThanOrEqualTo(established);
    }

    @ParameterizedTest
    @CsvSource({
        "192.0.2.3, 192.0.2.4, 4, c0000203 000000000000000000000000, c0000204 000000000000000000000000",
        "2001:db8::1, 2001:db8::2, 6, 20010db8 000000000000000000000001, 20010db8 000000000000000000000002"
    })
    void aRefusalLeadsToThePortThatTheMapperNames(String from, String to, int version, String own, String peer)
            throws IOException {
        device = Bench.open(world.addHost(from));
        far = world.addHost(to);
        mapper = far.bind(3935);
        moved = far.listen(40000, 1);
        Application app = connect();

        Datagram request = onlyRequest();
        String port = "%04x".formatted(request.from().getPort());
        String rest = port + handleOf(request) + own + peer;
        assertThat(request.bytes()).isEqualTo(hex("0" + version + "00" + port + "1d2f" + rest + own));
        mapper.send(request.from(), 0, hex("1" + version + "00 0000 9c40" + rest));
        world.settle();

        assertThat(requireNonNull(mapper.receive()).bytes()).isEqualTo(hex("2" + version + "00 0000 9c40" + rest));
        assertAccepted(app, moved);
        assertThat(app.queuePair.peer().orElseThrow().localAddress()).isEqualTo(request.from());
    }

    @Test
    void aListenerThatAnswersCostsNoDatagram() throws IOException {
        TcpListenPort unmoved = far.listen(7471, 1);
        Application app = connect();
        world.runFor(Duration.ofMillis(4900));
        assertAccepted(app, unmoved);
        world.runFor(Duration.ofSeconds(5));
        assertThat(mapper.isEmpty()).isTrue();
    }

    @Test
    void aHostWithoutAMapperRefusesAtOnce() throws IOException {
        mapper.close();
        assertThat(connect().assertEnded(Reason.REFUSED).message()).doesNotContain("mapper");
    }

    @ParameterizedTest
    @CsvSource({"34, 1d2f", "14, 1d2f"})
    void soDoesAMapperThatKnowsNoOtherPort(String type, String port) throws IOException {
        Application app = connect();
        answer(onlyRequest(), type, port, PEER);
        assertThat(app.assertEnded(Reason.REFUSED).message()).doesNotContain("mapper");
    }

    @Test
    void aSilentMapperIsAskedThreeTimesAndThenLeftAloneForAWhile() throws IOException {
        Application app = connect();
        world.runFor(Duration.ofMillis(751));
        assertThat(app.assertEnded(Reason.REFUSED).message()).contains("UDP port 3935");
        assertThat(requests().stream().map(PortMapperClientTest::handleOf))
                .hasSize(3)
                .doesNotHaveDuplicates();

        world.runFor(Duration.ofSeconds(4));
        assertThat(connect().assertEnded(Reason.REFUSED).message()).contains("UDP port 3935");
        assertThat(requests()).isEmpty();

        world.runFor(Duration.ofSeconds(1));
        connect();
        assertThat(requests()).hasSize(1);
    }

    @Test
    void aLateAnswerToAnEarlierRequestCounts() throws IOException {
        Application app = connect();
        world.runFor(Duration.ofMillis(600));
        answer(requests().getFirst(), "14", "9c40", PEER);
        assertAccepted(app, moved);
    }

    @Test
    void theDeadlineEndsTheWaitForTheMapperWithTheRefusal() throws IOException {
        Application app = connect(DEFAULTS.withTimeout(Duration.ofMillis(100)));
        world.runFor(Duration.ofMillis(101));
        app.assertEnded(Reason.REFUSED);
        assertThat(world.openSockets()).isZero();
    }

    @Test
    void aFilteredPortLeadsToTheMapperAfterAQuarterOfASecond() throws IOException {
        // A full backlog drops the SYN.
        far.listen(7471, 1);
        far.connect(new InetSocketAddress(far.address(), 7471));
        Application app = connect();
        assertThat(requests()).isEmpty();
        world.runFor(Duration.ofMillis(251));
        answer(onlyRequest(), "14", "9c40", PEER);
        assertAccepted(app, moved);
    }

    @Test
    void aSilentServiceOnThePortLeadsToTheMapperAfterFiveSeconds() throws IOException {
        far.listen(7471, 1);
        Application app = connect();
        world.runFor(Duration.ofMillis(5001));
        answer(onlyRequest(), "14", "9c40", PEER);
        assertAccepted(app, moved);
    }

    @Test
    void aServiceThatSpeaksAnotherProtocolLeadsToTheMapperAtOnce() throws IOException {
        TcpListenPort service = far.listen(7471, 1);
        Application app = connect();
        new ScriptedPeer(world, service.accept().orElseThrow()).send(new byte[64]);
        answer(onlyRequest(), "14", "9c40", PEER);
        assertAccepted(app, moved);
    }

    @Test
    void aSlowListenerKeepsItsConnectionWhenTheMapperRejects() throws IOException {
        TcpListenPort slow = far.listen(7471, 1);
        Application app = connect();
        world.runFor(Duration.ofMillis(5001));
        answer(onlyRequest(), "34", "1d2f", PEER);
        assertAccepted(app, slow);
    }

    @Test
    void anAnswerMayComeFromAnotherAddressAndNameTheWildcard() throws IOException {
        Application app = connect();
        Datagram request = onlyRequest();
        mapper = world.addHost("192.0.2.3").bind(3935);
        answer(request, "14", "9c40", "00".repeat(16));
        assertAccepted(app, moved);
    }

    @Test
    void anAnswerThatNamesAnotherHostIsNotFollowed() throws IOException {
        TcpListenPort elsewhere = world.addHost("192.0.2.3").listen(40000, 1);
        Application app = connect();
        answer(onlyRequest(), "14", "9c40", "c0000203" + "00".repeat(12));
        assertThat(app.assertEnded(Reason.REFUSED).message()).contains("another host");
        assertThat(elsewhere.accept()).isEmpty();
        assertThat(moved.accept()).isEmpty();
    }

    @Test
    void aMovedPortThatRefusesIsNamedAndEndsTheSearch() throws IOException {
        Application app = connect();
        answer(onlyRequest(), "14", "9c41", PEER);
        assertThat(app.assertEnded(Reason.REFUSED).message()).contains("TCP port 40001");
        assertThat(requests()).isEmpty();
    }

    @Test
    void anySourcePortServesIfTheNamedOneIsTaken() throws IOException {
        Application app = connect();
        Datagram request = onlyRequest();
        near.listen(request.from().getPort(), 1);
        answer(request, "14", "9c40", PEER);
        assertAccepted(app, moved);
    }

    @Test
    void whatIsNoAnswerToTheRequestIsIgnored() throws IOException {
        Application app = connect();
        Datagram request = onlyRequest();
        byte[] accept = hex("1400 0000 9c41 0000" + handleOf(request) + OWN + PEER);
        far.bind(3936).send(request.from(), 0, accept);
        for (int length : new int[] {0, 47, 49, 65, 2000}) {
            mapper.send(request.from(), 0, Arrays.copyOf(accept, length));
        }
        for (String first : List.of("04", "24", "15", "54", "94")) {
            answer(request, first, "9c41", PEER);
        }
        answer(request, "14", "0000", PEER);
        accept[15]++;
        mapper.send(request.from(), 0, accept);
        answer(request, "14", "9c40", PEER);
        assertAccepted(app, moved);
    }

    @Test
    void atMost64QueriesRunAndTheRestFollow() throws IOException {
        List<Application> apps = new ArrayList<>();
        int asked = 0;
        for (int count = 0; count < 70; count++) {
            apps.add(connect());
            asked += requests().size();
        }
        assertThat(asked).isEqualTo(64);
        apps.removeFirst().queuePair.close();
        world.settle();
        assertThat(requests()).hasSize(1);
        world.runFor(Duration.ofMillis(751));
        apps.forEach(app -> app.assertEnded(Reason.REFUSED));
    }

    @Test
    void thisHostsMapperIsNotAskedNorAnyIfTheSettingSaysSo() throws IOException {
        device = Bench.open(near, "portMapper=answer");
        connect().assertEnded(Reason.REFUSED);
        device = Bench.open(far);
        connect().assertEnded(Reason.REFUSED);
        assertThat(mapper.isEmpty()).isTrue();
    }

    private Application connect() throws IOException {
        return connect(DEFAULTS);
    }

    private Application connect(ConnectParameters parameters) throws IOException {
        Application app = new Application(device, 8, 1);
        device.connectionManager().startConnect(app.queuePair, new InetSocketAddress(far.address(), 7471), parameters);
        world.settle();
        return app;
    }

    /** Takes what has arrived, and leaves out the probes. */
    private List<Datagram> requests() {
        List<Datagram> requests = new ArrayList<>();
        for (Datagram next; (next = mapper.receive()) != null; ) {
            if (next.bytes()[0] >> 4 == 0) {
                requests.add(next);
            }
        }
        return requests;
    }

    private Datagram onlyRequest() {
        List<Datagram> requests = requests();
        assertThat(requests).hasSize(1);
        return requests.getFirst();
    }

    private static String handleOf(Datagram request) {
        return hex(Arrays.copyOfRange(request.bytes(), 8, 16));
    }

    private void answer(Datagram request, String firstByte, String port, String host) {
        String ownPort = "%04x".formatted(request.from().getPort());
        mapper.send(request.from(), 0, hex(firstByte + "00 0000" + port + ownPort + handleOf(request) + OWN + host));
        world.settle();
    }

    private void assertAccepted(Application app, TcpListenPort listener) throws IOException {
        ScriptedPeer peer = new ScriptedPeer(world, listener.accept().orElseThrow());
        peer.expect(Mpa.request("1002 0004 c010 c010"));
        peer.send(Mpa.reply("1002 0004 8010 8010"));
        app.assertConnected();
        assertThat(app.queuePair.peer().orElseThrow().address()).isEqualTo(new InetSocketAddress(far.address(), 7471));
        established++;
    }
}
