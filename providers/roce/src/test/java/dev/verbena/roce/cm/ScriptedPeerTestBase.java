package dev.verbena.roce.cm;

import static dev.verbena.roce.cm.TestMad.REP;
import static dev.verbena.roce.cm.TestMad.REQ;
import static dev.verbena.roce.cm.TestMad.RTU;
import static dev.verbena.roce.cm.TestMad.gid;
import static dev.verbena.roce.cm.TestMad.ipHeader;
import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.Acceptor;
import dev.verbena.AcceptorOptions;
import dev.verbena.CompletionQueue;
import dev.verbena.ConnectParameters;
import dev.verbena.ConnectRequest;
import dev.verbena.ConnectionManager;
import dev.verbena.Device;
import dev.verbena.DeviceOptions;
import dev.verbena.Event;
import dev.verbena.QueuePair;
import dev.verbena.QueuePairOptions;
import dev.verbena.RdmaException;
import dev.verbena.roce.RoceProvider;
import dev.verbena.testkit.fixture.ReferenceIcrc;
import dev.verbena.testkit.sim.Mailbox;
import dev.verbena.testkit.sim.Mailbox.Datagram;
import dev.verbena.testkit.sim.SimulatedHost;
import dev.verbena.testkit.sim.SimulatedWorld;
import dev.verbena.testkit.sim.SimulationOptions;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;

/** A simulated device, and a peer that the test plays. As Linux does, the peer sends from one port and hears on another. */
abstract class ScriptedPeerTestBase {
    static final ConnectParameters DEFAULTS = ConnectParameters.defaults();
    static final int PORT = 7174;
    static final long PEER_ID = 0xA1A2A3A4L;
    static final long PEER_GUID = 0xB1B2B3B4B5B6B7B8L;
    static final int PEER_QUEUE_PAIR = 0xC1C2C3;
    static final int PEER_PSN = 0xD1D2D3;
    static final long TRANSACTION = 0xE1E2E3E4E5E6E7E8L;

    final SimulatedWorld world = new SimulatedWorld(SimulationOptions.seeded(1));
    InetAddress own;
    InetAddress peer;
    Device device;
    ConnectionManager manager;
    CompletionQueue completions;
    Mailbox inbox;
    Mailbox outbox;

    @BeforeEach
    final void openOnIpv4() throws IOException {
        open("192.0.2.1", "192.0.2.2");
    }

    final void useIpVersion(int version) throws IOException {
        if (version == 6) {
            open("2001:db8::1", "2001:db8::2");
        }
    }

    private void open(String ownAddress, String peerAddress) throws IOException {
        SimulatedHost here = world.addHost(ownAddress);
        SimulatedHost there = world.addHost(peerAddress);
        own = here.address();
        peer = there.address();
        device = here.open(
                new RoceProvider(),
                DeviceOptions.of("roce").withLocalAddress(own).withSetting("roce.mtu", "1024"));
        manager = device.connectionManager();
        completions = device.createCompletionQueue(256);
        inbox = there.bind(4791);
        outbox = there.bind(0xC123);
    }

    @AfterEach
    final void deviceHasSurvived() {
        try (world) {
            assertThat(events()).noneMatch(Event.DeviceFailed.class::isInstance);
            assertThat(outbox.isEmpty()).as("nothing goes to the source port").isTrue();
        }
    }

    final QueuePair queuePair() throws RdmaException {
        return device.defaultDomain()
                .createQueuePair(QueuePairOptions.reliable(completions).withEvents(device.events()));
    }

    final Acceptor listen(AcceptorOptions options) throws RdmaException {
        return manager.listen(new InetSocketAddress(own, PORT), options.withEvents(device.events()));
    }

    final void send(TestMad message) {
        send(outbox, message);
    }

    final void send(Mailbox from, TestMad message) {
        ByteBuffer packet = ByteBuffer.allocate(280).put(HexFormat.of().parseHex("6400ffff000000010000002a"));
        sendPacket(from, packet.putInt(0x80010000).putInt(1).put(message.bytes).array());
    }

    final void sendPacket(Mailbox from, byte[] packet) {
        InetSocketAddress to = new InetSocketAddress(own, 4791);
        from.send(to, 0x1234, ReferenceIcrc.seal(packet, from.localAddress(), to, 0x1234));
        world.settle();
    }

    /** Returns what the device has sent, each checked for its ICRC. */
    final List<byte[]> packets() {
        world.settle();
        List<byte[]> packets = new ArrayList<>();
        for (Datagram datagram; (datagram = inbox.receive()) != null; ) {
            byte[] packet = datagram.bytes();
            assertThat(packet)
                    .isEqualTo(
                            ReferenceIcrc.seal(packet.clone(), datagram.from(), inbox.localAddress(), datagram.id()));
            packets.add(packet);
        }
        return packets;
    }

    final List<TestMad> heard() {
        List<TestMad> messages = new ArrayList<>();
        for (byte[] packet : packets()) {
            assertThat(packet).hasSize(280);
            assertThat(HexFormat.of().formatHex(packet, 0, 20)).matches("6400ffff0000000100.{6}8001000000000001");
            messages.add(new TestMad(Arrays.copyOfRange(packet, 20, 276)));
        }
        return messages;
    }

    final TestMad hear(int attribute) {
        List<TestMad> messages = heard();
        assertThat(messages).extracting(TestMad::attribute).containsExactly(attribute);
        return messages.getFirst();
    }

    final List<TestMad> heardWithin(long millis) {
        world.runFor(Duration.ofMillis(millis));
        return heard();
    }

    final List<Event> events() {
        world.settle();
        List<Event> events = new ArrayList<>();
        device.events().poll(events::add, Integer.MAX_VALUE);
        return events;
    }

    final <E extends Event> E event(Class<E> kind) {
        List<Event> events = events();
        assertThat(events).singleElement().isInstanceOf(kind);
        return kind.cast(events.getFirst());
    }

    final ConnectRequest requested() {
        return event(Event.ConnectRequested.class).request();
    }

    final long counter(String name) {
        return device.counters().get(name);
    }

    /** A REQ with Linux's values. It serves 3 Reads and sends 5. */
    final TestMad request(long id) {
        return new TestMad(REQ, TRANSACTION, id, 0)
                .put(8, 8, 0x01060000 + PORT)
                .put(16, 8, PEER_GUID)
                .put(32, 3, PEER_QUEUE_PAIR)
                .put(35, 1, 3)
                .put(39, 1, 5)
                .put(43, 1, 20 << 3 | 1)
                .put(44, 3, PEER_PSN)
                .put(47, 1, 20 << 3 | 6)
                .put(48, 2, 0xFFFF)
                .put(50, 1, 2 << 4 | 4)
                .put(51, 1, 15 << 4)
                .put(52, 4, -1)
                .put(56, gid(peer))
                .put(72, gid(own))
                .put(93, 1, 64)
                .put(95, 1, 19 << 3)
                .put(140, ipHeader(peer, 40_000, own));
    }

    /** A REP that serves 3 Reads and sends 5. */
    static TestMad replyTo(TestMad request) {
        return answer(REP, request)
                .put(12, 3, PEER_QUEUE_PAIR)
                .put(20, 3, PEER_PSN)
                .put(24, 1, 3)
                .put(25, 1, 5)
                .put(27, 1, 4 << 5)
                .put(28, 8, PEER_GUID);
    }

    static TestMad answer(int attribute, TestMad to) {
        return new TestMad(attribute, to.transaction(), PEER_ID, to.sender());
    }

    /** Has the peer connect to a device that listens, and returns the device's REP. */
    final TestMad accept(QueuePair queuePair, TestMad request) {
        send(request);
        requested().startAccept(queuePair, DEFAULTS);
        TestMad reply = hear(REP);
        send(new TestMad(RTU, TRANSACTION, request.sender(), reply.sender()));
        event(Event.Connected.class);
        return reply;
    }

    /** Returns the device's REQ. */
    final TestMad startConnect(QueuePair queuePair, ConnectParameters parameters) {
        manager.startConnect(queuePair, new InetSocketAddress(peer, PORT), parameters);
        return hear(REQ);
    }

    /** Has the device connect, and returns its REQ. */
    final TestMad connect(QueuePair queuePair) {
        TestMad request = startConnect(queuePair, DEFAULTS);
        send(replyTo(request));
        hear(RTU);
        event(Event.Connected.class);
        return request;
    }
}
