package dev.verbena.ipoib;

import static dev.verbena.ipoib.Packets.hex;
import static dev.verbena.ipoib.Packets.packet;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.verbena.Acceptor;
import dev.verbena.AcceptorOptions;
import dev.verbena.AddressHandle;
import dev.verbena.Attribute;
import dev.verbena.Attributes;
import dev.verbena.CompletionQueue;
import dev.verbena.ConnectParameters;
import dev.verbena.Connection;
import dev.verbena.ConnectionOptions;
import dev.verbena.DatagramService;
import dev.verbena.Destination;
import dev.verbena.ProtectionDomain;
import dev.verbena.QueuePair;
import dev.verbena.QueuePairOptions;
import dev.verbena.QueuePairState;
import dev.verbena.RdmaException;
import dev.verbena.Region;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import java.util.SplittableRandom;
import java.util.stream.IntStream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** The bytes themselves, against bare queue pairs on the host 2. */
class WireTest extends Simulated {
    private static final String OURS = "20010db8 00000000 00000000 00000101";
    private static final String THEIRS = "20010db8 00000000 00000000 00000102";
    private static final String FD00 = "fd000000 00000000 00000000 0000000";
    private static final int SLOT = 8192;

    private QueuePair raw;
    private CompletionQueue completions;
    private Region memory;
    private Node node;
    private Destination link;

    @BeforeEach
    void listenToTheAnnouncement() throws IOException {
        fabric = "2001:db8::";
        ProtectionDomain domain = device(2).defaultDomain();
        memory = owned.add(domain.allocate(65 * SLOT));
        AddressHandle path = owned.add(domain.createAddressHandle(addressOf(1)));
        completions = owned.add(device(2).createCompletionQueue(256));
        raw = owned.add(
                domain.createQueuePair(QueuePairOptions.datagram(completions).withDepths(16, 64)));
        IntStream.rangeClosed(1, 64)
                .forEach(slot -> raw.receiveQueue().receive(slot, memory, (long) slot * SLOT, SLOT));
        raw.receiveQueue().flush();
        raw.modify(
                QueuePairState.READY_TO_RECEIVE,
                Attributes.of(Attribute.QUEUE_KEY, DatagramService.STANDARD_QUEUE_KEY));
        raw.modify(QueuePairState.READY_TO_SEND, Attributes.of(Attribute.SEND_PSN, 0));
        raw.joinGroup(InetAddress.ofLiteral("ff12:401b:ffff::ffff:ffff"));
        node = start(1, IpoibMode.CONNECTED);
        String announcement = frames().getFirst();
        link = new Destination(path, HexFormat.fromHexDigits(announcement, 26, 32), DatagramService.STANDARD_QUEUE_KEY);
        assertThat(announcement)
                .isEqualTo(plain("08060000 00200800 14040001" + ours() + "0a000001" + "00".repeat(20) + "0a000001"));
        pass(3);
        frames();
    }

    private static String plain(String text) {
        return text.replace(" ", "");
    }

    private String ours() {
        return "80%06x".formatted(link.queuePair()) + OURS;
    }

    private String theirs(String flags) {
        return flags + "%06x".formatted(raw.number()) + THEIRS;
    }

    private String arpRequest(String flags) {
        return "08060000 00200800 14040001" + theirs(flags) + "0a000002" + "00".repeat(20) + "0a000001";
    }

    private static String framed(byte[] packet) {
        return (packet[0] == 0x60 ? "86dd0000" : "08000000") + HexFormat.of().formatHex(packet);
    }

    private List<String> frames() {
        simulation.runFor(Duration.ofMillis(5));
        List<String> frames = new ArrayList<>();
        completions.poll(
                (_, slot, _, _, length, _) -> {
                    if (slot > 0) {
                        frames.add(HexFormat.of()
                                .formatHex(memory.segment()
                                        .asSlice(slot * SLOT + 40, length - 40)
                                        .toArray(JAVA_BYTE)));
                        raw.receiveQueue().receive(slot, memory, slot * SLOT, SLOT);
                    }
                },
                256);
        raw.receiveQueue().flush();
        return frames;
    }

    private List<String> answersTo(String frame) {
        byte[] bytes = hex(frame);
        memory.segment().copyFrom(MemorySegment.ofArray(bytes));
        raw.sendQueue().sendTo(0, memory, 0, bytes.length, link);
        raw.sendQueue().flush();
        return frames();
    }

    @Test
    void arpIsAnsweredAndItsSenderLearnt() {
        assertThat(answersTo(arpRequest("00")))
                .containsExactly(plain("08060000 00200800 14040002" + ours() + "0a000001" + theirs("00") + "0a000002"));
        byte[] packet = node.send(packet("10.0.0.1", "10.0.0.2", 30));
        assertThat(frames()).containsExactly(framed(packet));
    }

    @Test
    void discoveryHasTwoZerosBeforeTheAddressAndUsesTheSolicitedNodesGroup() throws IOException {
        raw.joinGroup(InetAddress.ofLiteral("ff12:601b:ffff::1:ff00:2"));
        node.send(packet("fd00::1", "fd00::2", 50));
        assertThat(frames())
                .containsExactly(framed(packet(
                        "fd00::1", "ff02::1:ff00:2", 58, hex("87000000 00000000" + FD00 + "2 01030000" + ours()))));
        assertThat(answersTo(framed(packet(
                        "fd00::2", "fd00::1", 58, hex("87000000 00000000" + FD00 + "1 01030000" + theirs("00"))))))
                .containsExactly(
                        framed(packet(
                                "fd00::1", "fd00::2", 58, hex("88000000 60000000" + FD00 + "1 02030000" + ours()))),
                        framed(packet("fd00::1", "fd00::2", 50)));
    }

    @Test
    void malformedFramesAreDroppedAndCounted() {
        String arp = plain(arpRequest("00"));
        String ip = framed(packet("10.0.0.2", "10.0.0.1", 30));
        String solicitation = "87000000 00000000" + FD00 + "1";
        List<String> frames = List.of(
                "",
                "0800",
                "08000000",
                "80350000" + arp.substring(8),
                "86dd" + ip.substring(4),
                ip.substring(0, ip.length() - 2),
                ip.replaceFirst("45", "44"),
                arp.substring(0, arp.length() - 2),
                arp.replaceFirst("0020", "0001"),
                arp.replaceFirst("1404", "0604"),
                arp.replaceFirst("14040001", "14040003"),
                arp.replace(plain(THEIRS), plain(OURS)),
                arp.replace(plain(theirs("00")), plain("00ffffff" + THEIRS)),
                framed(packet("fd00::2", "fd00::1", 58, hex(solicitation + "01010000 00000000"))),
                framed(packet("fd00::2", "fd00::1", 58, hex(solicitation + "09000000 00000000"))),
                framed(packet("fd00::2", "fd00::1", 58, hex(solicitation))).replaceFirst("3aff", "3afe"),
                framed(packet("fd00::2", "fd00::1", 58, hex(solicitation))).replaceFirst("01$", "02"));
        frames.forEach(frame -> assertThat(answersTo(frame)).as(frame).isEmpty());
        assertThat(node.count("dropped.malformed")).isEqualTo(frames.size());
        assertThat(node.received).isEmpty();
        answersTo("0800ffff" + ip.substring(8) + "0000");
        assertThat(framed(next(node)))
                .as("reserved bits and padding are ignored")
                .isEqualTo(ip);
    }

    @Test
    void damagedFramesNeverStopTheLink() {
        SplittableRandom random = new SplittableRandom(1);
        List<String> good = List.of(
                arpRequest("80"),
                framed(packet("fd00::2", "fd00::1", 58, hex("88000000 60000000" + FD00 + "2 02030000" + theirs("80")))),
                framed(packet("10.0.0.2", "10.0.0.1", 30)));
        for (int round = 0; round < 1500; round++) {
            byte[] frame = hex(good.get(round % good.size()));
            frame[random.nextInt(frame.length)] = (byte) random.nextInt();
            answersTo(HexFormat.of()
                    .formatHex(frame, 0, frame.length - (random.nextBoolean() ? 0 : random.nextInt(frame.length))));
            byte[] report = packet(
                    "10.0.0.1", "224.0.0.22", 2, hex("22000000 00000002 04000000 ef010203 03000001 ef010203 0a000002"));
            report[random.nextInt(report.length)] = (byte) random.nextInt();
            node.send(report);
        }
        assertThat(answersTo(arpRequest("00"))).anyMatch(frame -> frame.startsWith("080600000020080014040002"));
    }

    @Test
    void aSecondOwnerOfOurAddressIsCounted() {
        answersTo(arpRequest("00").replace("0a000002", "0a000001"));
        assertThat(node.count("address_conflicts")).isOne();
    }

    private ConnectionOptions offering(int receiveSize, long serviceId) {
        return ConnectionOptions.defaults()
                .raw()
                .withReceives(4, 65_524)
                .withParameters(ConnectParameters.defaults()
                        .withPrivateData(hex("ff%06x%08x".formatted(raw.number(), receiveSize)))
                        .withServiceId(serviceId + link.queuePair()));
    }

    @Test
    void aConnectionTakesTheSmallerSize() throws IOException {
        answersTo(arpRequest("80"));
        InetSocketAddress host = new InetSocketAddress(addressOf(1), 1);
        assertThatThrownBy(() -> device(2).connect(host, offering(3, 0x01L << 56)))
                .isInstanceOfSatisfying(
                        RdmaException.class,
                        rejected -> assertThat(rejected.failure().privateData())
                                .startsWith(hex("%08x".formatted(link.queuePair()))));
        Connection connection = owned.add(device(2).connect(host, offering(9004, 0x01L << 56)));
        assertThat(connection.peer().privateData()).startsWith(hex("%08x 0000fff4".formatted(link.queuePair())));
        pass(1);
        byte[] packet = node.send(packet("10.0.0.1", "10.0.0.2", 9000));
        byte[] frame = new byte[9004];
        connection.receive(MemorySegment.ofArray(frame));
        assertThat(frame).isEqualTo(hex(framed(packet)));
        node.send(packet("10.0.0.1", "10.0.0.2", 9001));
        assertThat(ByteBuffer.wrap(next(node)).getInt(24)).isEqualTo(9000);
    }

    @Test
    void linuxsConnectionsGoOneWayUnderItsOwnServiceId() throws IOException {
        answersTo(arpRequest("80"));
        Connection incoming =
                owned.add(device(2).connect(new InetSocketAddress(addressOf(1), 1), offering(65_524, 0x10L << 56)));
        incoming.send(MemorySegment.ofArray(hex(framed(packet("10.0.0.2", "10.0.0.1", 20_000)))));
        assertThat(next(node)).hasSize(20_000);
        Acceptor acceptor = owned.add(device(2)
                .connectionManager()
                .listen(
                        new InetSocketAddress(addressOf(2), 0),
                        AcceptorOptions.defaults().withServiceId((0x10L << 56) + raw.number())));
        node.send(packet("10.0.0.1", "10.0.0.2", 20_000));
        assertThat(acceptor.next(Duration.ofSeconds(1)).peer().privateData())
                .startsWith(hex("%08x 0000fff4".formatted(link.queuePair())));
    }

    @Test
    void aPeerThatTakesNoConnectionAfterAllGetsDatagrams() {
        answersTo(arpRequest("80"));
        node.send(packet("10.0.0.1", "10.0.0.2", 20_000));
        assertThat(ByteBuffer.wrap(next(node)).getInt(24)).isEqualTo(4092);
        assertThat(node.count("connections_failed")).isEqualTo(3);
    }
}
