package dev.verbena.roce.wire;

import static dev.verbena.roce.wire.Bytes.NONE;
import static dev.verbena.roce.wire.Bytes.hex;
import static dev.verbena.roce.wire.Program.MTU;
import static dev.verbena.roce.wire.ScriptedConnection.PEERS_REGION;
import static org.assertj.core.api.Assertions.assertThat;

import com.code_intelligence.jazzer.junit.FuzzTest;
import dev.verbena.Acceptor;
import dev.verbena.AcceptorOptions;
import dev.verbena.Access;
import dev.verbena.Attributes;
import dev.verbena.ConnectParameters;
import dev.verbena.ConnectionManager;
import dev.verbena.Failure;
import dev.verbena.QueuePairState;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.RemoteRegion;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.params.provider.MethodSource;

/**
 * Any packets at all, given to a whole device with a right ICRC. A build runs the seeds and the saved findings;
 * {@code scripts/fuzz} searches. The seeds hold true keys and IDs, since every bench draws the same.
 */
class ParsersFuzzTest {
    private static final int SPAN = 512;
    private static final int READABLE = 1024;
    private static final int WRITABLE = 2048;
    private static final int RECEIVE = 3072;
    private static final int SINK = 4096;
    private static final int RESULT = 5120;
    private static final int MAD = 256;

    /** Each packet follows a byte with the milliseconds to wait after it, less one, and a byte with its length in words. */
    @MethodSource("packetSeeds")
    @FuzzTest
    void rocePackets(byte[] input) throws IOException {
        try (SimulatedDevice bench = new SimulatedDevice()) {
            ScriptedConnection link = bench.connect(Attributes.none(), 6144);
            ScriptedConnection bystander = bench.connect(Attributes.none(), 64);
            validTraffic(link);
            replay(input, bench, link);
            String granted = hex(link.bytes(READABLE, SPAN));
            link.drain().stream()
                    .filter(TestPacket::isReadResponse)
                    .forEach(response -> assertThat(granted).contains(hex(response.payload())));
            // The peer is silent now, so whatever is left must time out.
            bench.world.runFor(Duration.ofSeconds(10));
            assertThat(bench.world.isIdle()).isTrue();
            assertThat(link.completions().stream().map(each -> each.charAt(0)).filter(id -> id != '9'))
                    .containsExactly('1', '2', '3', '4');
            assertSound(link);
            Stream.of(WRITABLE, RECEIVE, SINK).forEach(offset -> link.excuse(offset, SPAN));
            link.excuse(RESULT, Long.BYTES);
            link.assertMemory();
            bystander.assertWorks();
        }
    }

    private static void replay(byte[] input, SimulatedDevice bench, ScriptedConnection link) {
        for (ByteBuffer in = wrap(input); in.remaining() > 2; ) {
            int pause = in.get() & 0xFF;
            byte[] packet = new byte[12 + 4 * (in.get() & 0xFF)];
            in.get(packet, 0, Math.min(packet.length, in.remaining()));
            link.offer(link.seal(new TestPacket(packet).to(link.queuePair.number()), 0));
            if (pause > 0) {
                bench.world.runFor(Duration.ofMillis(pause - 1));
            }
        }
    }

    /** The input is as for {@link #rocePackets}. No packet may end a UC queue pair, or get an answer from it. */
    @MethodSource("unreliableSeeds")
    @FuzzTest
    void unreliablePackets(byte[] input) throws IOException {
        try (SimulatedDevice bench = new SimulatedDevice()) {
            ScriptedConnection link = bench.connectUnreliable(Attributes.none(), 6144);
            unreliableTraffic(link);
            replay(input, bench, link);
            assertThat(link.drain()).isEmpty();
            assertThat(link.completions()).allMatch(each -> each.startsWith("9 RECEIVE"));
            link.receive(9, RECEIVE, SPAN);
            link.tell(TestPacket.plain(0x24, 0, NONE));
            assertThat(link.completions()).containsExactly("9 RECEIVE 0");
            Stream.of(WRITABLE, RECEIVE).forEach(offset -> link.excuse(offset, SPAN));
            link.assertMemory();
        }
    }

    static List<byte[]> unreliableSeeds() throws IOException {
        try (SimulatedDevice bench = new SimulatedDevice()) {
            List<TestPacket> traffic = unreliableTraffic(bench.connectUnreliable(Attributes.none(), 6144));
            List<byte[]> seeds = new ArrayList<>(List.of(input(0, traffic), input(1, traffic.reversed())));
            traffic.forEach(frame -> seeds.add(input(1, List.of(frame))));
            return seeds;
        }
    }

    private static List<TestPacket> unreliableTraffic(ScriptedConnection link) throws IOException {
        RemoteRegion writable = link.share(WRITABLE, SPAN, Access.REMOTE_WRITE);
        for (int count = 0; count < 3; count++) {
            link.receive(9, RECEIVE, SPAN);
        }
        byte[] full = new byte[MTU];
        return List.of(
                TestPacket.plain(0x20, 0, full),
                TestPacket.of(0x23, 1, hex("00000007"), hex("61")).askingForAck(),
                TestPacket.of(0x26, 2, TestPacket.range(writable, 0, MTU + 2), full),
                TestPacket.of(0x29, 3, hex("00000007"), hex("6162")),
                TestPacket.of(0x2A, 4, TestPacket.range(writable, SPAN - 1, 1), hex("61")),
                TestPacket.plain(0x21, 5, full),
                TestPacket.plain(0x24, 6, hex("61")));
    }

    static List<byte[]> packetSeeds() throws IOException {
        try (SimulatedDevice bench = new SimulatedDevice()) {
            ScriptedConnection link = bench.connect(Attributes.none(), 6144);
            bench.connect(Attributes.none(), 64);
            List<TestPacket> traffic = validTraffic(link);
            List<byte[]> seeds = new ArrayList<>();
            traffic.forEach(frame -> seeds.add(input(1, List.of(frame.with(11, 0)))));
            seeds.add(input(0, traffic));
            seeds.add(input(1, Stream.concat(traffic.stream(), traffic.stream()).toList()));
            seeds.add(input(200, traffic.reversed()));
            seeds.add(input(2, List.of(TestPacket.nak(0, 0x21), TestPacket.nak(1, 0x60), TestPacket.nak(3, 0x62))));
            return seeds;
        }
    }

    /** Readies the program for packets of each kind, and returns those. */
    private static List<TestPacket> validTraffic(ScriptedConnection link) throws IOException {
        RemoteRegion readable = link.share(READABLE, SPAN, Access.REMOTE_READ);
        RemoteRegion writable = link.share(WRITABLE, SPAN, Access.REMOTE_WRITE, Access.REMOTE_ATOMIC);
        for (int count = 0; count < 3; count++) {
            link.receive(9, RECEIVE, SPAN);
        }
        link.sends.send(1, link.memory, 0, 300);
        link.sends.read(2, link.memory, SINK, 300, PEERS_REGION, 0);
        link.sends.fetchAndAdd(3, link.memory, RESULT, PEERS_REGION, 0, 1);
        link.sends.write(4, link.memory, 0, 8, PEERS_REGION, 0).fenced();
        link.flush();
        byte[] full = new byte[MTU];
        return List.of(
                TestPacket.plain(0x00, 0, full),
                TestPacket.of(0x03, 1, hex("00000007"), hex("61")).askingForAck(),
                TestPacket.of(0x06, 2, TestPacket.range(writable, 0, MTU + 2), full),
                TestPacket.of(0x09, 3, hex("00000007"), hex("6162")),
                TestPacket.read(4, readable, 0, SPAN),
                TestPacket.add(6, writable, SPAN - 8, 1),
                TestPacket.add(7, writable, 0, 1).with(0, TestPacket.COMPARE_SWAP),
                TestPacket.write(8, writable, SPAN - 1, hex("61")),
                TestPacket.of(0x17, 9, hex("%08x", writable.key()), NONE),
                TestPacket.ack(1),
                TestPacket.response(TestPacket.RESPONSE_FIRST, 2, full),
                TestPacket.response(TestPacket.RESPONSE_LAST, 3, new byte[44]),
                TestPacket.atomicResponse(4, 7),
                TestPacket.ack(5));
    }

    private static byte[] input(int pause, List<TestPacket> frames) {
        return Bytes.concat(frames.stream()
                .map(frame -> Bytes.concat(hex("%02x %02x", pause, frame.bytes.length / 4 - 3), frame.bytes))
                .toArray(byte[][]::new));
    }

    /** The input is cut into messages. They meet two listeners, a connection, a call and a look-up. */
    @MethodSource("managementSeeds")
    @FuzzTest
    void managementDatagrams(byte[] input) throws IOException {
        try (SimulatedDevice bench = new SimulatedDevice()) {
            Switchboard board = new Switchboard(bench);
            ScriptedConnection bystander = bench.connect(Attributes.none(), 64);
            for (ByteBuffer in = wrap(input); in.hasRemaining(); ) {
                byte[] message = new byte[MAD];
                in.get(message, 0, Math.min(MAD, in.remaining()));
                board.take(message);
            }
            // No wait that a peer asks for may be endless.
            bench.world.runFor(Duration.ofMinutes(10));
            for (Program program : board.programs) {
                assertThat(program.hasEnded() || program.queuePair.state() == QueuePairState.RESET)
                        .as("the silent peer was given up")
                        .isTrue();
                assertSound(program);
                program.assertMemory();
            }
            bystander.assertWorks();
        }
    }

    static List<byte[]> managementSeeds() throws IOException {
        try (SimulatedDevice bench = new SimulatedDevice()) {
            Switchboard board = new Switchboard(bench);
            InetSocketAddress from = board.link.mailbox.localAddress();
            byte[] reply = Mads.of(
                    Mads.REP, hex("00000005 %08x 00000000 00002200 00000000 00000000 0101 00 e0", board.callId));
            byte[] disconnect = Mads.of(
                    Mads.DREQ,
                    hex("00000001 %08x %06x00 5652424e 02000000", board.acceptedId, board.link.queuePair.number()));
            List<byte[]> seeds = new ArrayList<>(List.of(
                    Mads.request(1, ScriptedConnection.PEER_QUEUE_PAIR, from, bench.address),
                    Mads.request(2, ScriptedConnection.PEER_QUEUE_PAIR, from, bench.address),
                    Mads.request(2, 0x33, from, bench.address),
                    Mads.lookUp(3, from, bench.address),
                    Mads.of(Mads.SIDR_REP, hex("%08x 00000000 00004400 0000000001111d2f 01234567", board.lookUpId)),
                    reply,
                    disconnect));
            seeds.add(Bytes.concat(seeds.toArray(byte[][]::new)));
            for (int attribute = Mads.REQ + 1; attribute < Mads.SIDR_REQ; attribute++) {
                seeds.add(Mads.of(attribute, hex("00000001 %08x 00f8001c", board.acceptedId)));
                seeds.add(Mads.of(attribute, hex("00000005 %08x 00f8001a 10", board.callId)));
            }
            return seeds;
        }
    }

    private static void assertSound(Program program) {
        program.queuePair.failure().ifPresent((Failure failure) -> {
            assertThat(failure.reason()).as(failure.message()).isNotEqualTo(Reason.DEVICE_ERROR);
            assertThat(failure.message()).doesNotContain("memory is gone").doesNotContainPattern("\\p{Cntrl}");
        });
    }

    /** Jazzer also tries null. */
    private static ByteBuffer wrap(byte[] input) {
        return ByteBuffer.wrap(input == null ? NONE : Arrays.copyOf(input, Math.min(input.length, 16_384)));
    }

    private static final class Switchboard {
        final ScriptedConnection link;
        final List<Program> programs = new ArrayList<>();
        final int acceptedId;
        final int callId;
        final int lookUpId;

        private final SimulatedDevice bench;
        private final Acceptor acceptor;

        Switchboard(SimulatedDevice bench) throws IOException {
            this.bench = bench;
            link = new ScriptedConnection(bench, 64);
            programs.add(link);
            ConnectionManager manager = bench.device.connectionManager();
            InetSocketAddress local = new InetSocketAddress(bench.address.getAddress(), Mads.SERVICE_PORT);
            InetSocketAddress peer =
                    new InetSocketAddress(link.mailbox.localAddress().getAddress(), local.getPort());
            acceptor = manager.listen(local);
            manager.listen(local, AcceptorOptions.defaults().forDatagrams());
            link.manage(Mads.request(1, ScriptedConnection.PEER_QUEUE_PAIR, peer, local));
            acceptor.next(Duration.ZERO).startAccept(link.queuePair, ConnectParameters.defaults());
            acceptedId = sendersId();
            manager.startConnect(newProgram().queuePair, peer, ConnectParameters.defaults());
            callId = sendersId();
            manager.startLookUp(peer, ConnectParameters.defaults(), bench.device.events());
            lookUpId = sendersId();
        }

        private int sendersId() {
            return link.drain().getFirst().intAt(Mads.FIELDS);
        }

        private Program newProgram() throws IOException {
            programs.add(new Program(bench.device, 64));
            return programs.getLast();
        }

        /** Delivers a message, and accepts any connection that it asks for. */
        void take(byte[] message) throws IOException {
            link.offer(link.seal(Mads.packet(message), 0));
            bench.world.settle();
            try {
                acceptor.next(Duration.ZERO).startAccept(newProgram().queuePair, ConnectParameters.defaults());
            } catch (RdmaException e) {
                assertThat(e.reason()).isEqualTo(Reason.TIMED_OUT);
            }
        }
    }
}
