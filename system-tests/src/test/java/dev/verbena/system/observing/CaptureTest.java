package dev.verbena.system.observing;

import static dev.verbena.system.observing.World.IWARP;
import static java.nio.charset.StandardCharsets.US_ASCII;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.verbena.Access;
import dev.verbena.Connection;
import dev.verbena.ConnectionOptions;
import dev.verbena.Device;
import dev.verbena.DeviceOptions;
import dev.verbena.Listener;
import dev.verbena.QueuePair;
import dev.verbena.QueuePairState;
import dev.verbena.RdmaException;
import dev.verbena.Region;
import dev.verbena.RemoteRegion;
import dev.verbena.Verbena;
import dev.verbena.testkit.sim.SimulationOptions;
import dev.verbena.testkit.sim.TcpEndpoint;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.Arrays;
import java.util.List;
import java.util.SplittableRandom;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.zip.CRC32C;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** What is in a capture. */
class CaptureTest {
    private static final byte[] MPA_REQUEST = "MPA ID Req Frame\0\1\0\0".getBytes(US_ASCII);
    private static final int WRITE = 0;
    private static final int READ_RESPONSE = 2;

    private Path file;
    private DeviceOptions capturing;

    @BeforeEach
    void nameTheFile(@TempDir Path directory) {
        file = directory.resolve("test.pcap");
        capturing = IWARP.withCapture(file);
    }

    @ParameterizedTest
    @CsvSource({
        "192.0.2., 1, 300, true",
        "192.0.2., 1000000, 1000000, false",
        "2001:db8::, 1, 100000, true",
        "2001:db8::, 1000000, 1000000, true"
    })
    void eachFrameIsOnePacketHoweverTheStreamIsCut(String prefix, int least, int most, boolean gathers)
            throws Exception {
        SimulationOptions options =
                SimulationOptions.seeded(3).withTransferLimit(least, most).withGathering(gathers);
        byte[] data = noise(200_001);
        InetSocketAddress server;
        try (World world = new World(options, prefix)) {
            server = world.address;
            World.Ends ends =
                    world.connect(world.client(capturing.withSetting("iwarp.crc", "true")), world.server(IWARP));
            writeAndReadBack(ends.client(), ends.server(), data);
            world.send(ends, noise(13));
        }
        List<Packet> packets = Packet.readAll(file);
        assertCarries(packets, server, data);
        assertThat(packets)
                .filteredOn(packet -> packet.payload().length > 60_000)
                .isNotEmpty()
                .allSatisfy(packet -> assertCrc(packet.payload()));
    }

    @ParameterizedTest
    @ValueSource(strings = {"auto", "nio"})
    void realSocketsAreCapturedWithTheTimeOfDay(String sockets) throws Exception {
        byte[] data = noise(3_000_001);
        long before = Instant.now().getEpochSecond();
        InetSocketAddress address;
        try (Device client = Verbena.open(capturing.withSetting("soft.sockets", sockets));
                Device server = Verbena.open(IWARP);
                Listener listener = server.listen(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0))) {
            address = listener.localAddress();
            FutureTask<Connection> accepted = new FutureTask<>(listener::accept);
            Thread.startVirtualThread(accepted);
            writeAndReadBack(client.connect(address), accepted.get(), data);
        }
        List<Packet> packets = Packet.readAll(file);
        assertCarries(packets, address, data);
        assertThat(packets.getFirst().nanos() / 1_000_000_000)
                .isBetween(before, Instant.now().getEpochSecond());
    }

    @ParameterizedTest
    @ValueSource(strings = {"client", "server", "both"})
    void aConnectionShowsOnceFromHandshakeToFin(String capturingEnds) throws Exception {
        try (World world = new World()) {
            Device client = world.client(capturingEnds.equals("server") ? IWARP : capturing);
            Device server = world.server(capturingEnds.equals("client") ? IWARP : capturing);
            try (Pair pair = new Pair(world, client, server)) {
                pair.client.disconnect();
                world.simulation.settle();
            }
            client.close();
            server.close();
            // Between the two MPA frames and the end are the empty Write that says "ready to receive", and the one that
            // agrees on large FPDUs.
            assertThat(story(world))
                    .containsExactly(
                            "> SYN", "< SYN", "> ACK", "> 24", "< 24", "> 20", "< 20", "> FIN", "< ACK", "< FIN",
                            "> ACK");
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void aResetShowsAtBothEnds(boolean atClient) throws Exception {
        try (World world = new World()) {
            Device client = world.client(atClient ? capturing : IWARP);
            Device server = world.server(atClient ? IWARP : capturing);
            QueuePair aborted = new Pair(world, client, server).client;
            aborted.modify(QueuePairState.ERROR);
            world.simulation.settle();
            (atClient ? client : server).close();
            assertThat(story(world)).endsWith("> 20", "< 20", "> RST");
        }
    }

    @Test
    void aRefusalIsASynAndAReset() throws IOException {
        try (World world = new World()) {
            try (Device client = world.client(capturing)) {
                assertThatThrownBy(() -> client.connect(world.address)).isInstanceOf(RdmaException.class);
            }
            assertThat(story(world)).containsExactly("> SYN", "< RST");
        }
    }

    @Test
    void aStrangerIsCapturedAsItComes() throws IOException {
        try (World world = new World()) {
            try (Device server = world.server(capturing)) {
                server.listen(world.address);
                say(world, dial(world), "GET /\r\n".getBytes(US_ASCII));
            }
            assertThat(story(world)).containsExactly("> SYN", "< SYN", "> ACK", "> 7", "< FIN", "> ACK");
        }
    }

    @Test
    void aStreamThatStopsMakingSenseIsCapturedAsItComes() throws IOException {
        byte[] rubbish = noise(100_000);
        Arrays.fill(rubbish, 0, 4, (byte) 0);
        assertThat(capturedAfterTheHandshake(rubbish, new byte[3]))
                .map(packet -> packet.length)
                .endsWith(3)
                .hasSizeLessThan(6);
        assertThat(join(capturedAfterTheHandshake(rubbish))).isEqualTo(rubbish);
    }

    @Test
    void aFrameThatIsCutShortIsKept() throws IOException {
        byte[] start = {0, 100, 0x41, 0x43, 0, 0, 0};
        assertThat(capturedAfterTheHandshake(Arrays.copyOf(start, 5), new byte[2]))
                .containsExactly(start);
    }

    @Test
    void aFrameTooLongForIpTakesTwoPackets() throws IOException {
        byte[] longest = new byte[65_544];
        ByteBuffer.wrap(longest).putInt(0xFFFF_C140);
        assertThat(capturedAfterTheHandshake(longest))
                .map(packet -> packet.length)
                .containsExactly(65_495, 49);
    }

    @Test
    void oneSeedGivesOneFileWithSimulatedTimes() throws Exception {
        Path again = file.resolveSibling("again.pcap");
        for (Path path : List.of(file, again)) {
            try (World world = new World()) {
                Device client = world.client(IWARP.withCapture(path));
                world.simulation.runFor(Duration.ofHours(1));
                world.send(world.connect(client, world.server(IWARP)), noise(100));
            }
        }
        assertThat(file).hasSameBinaryContentAs(again);
        assertThat(Packet.readAll(file).getFirst().nanos())
                .isEqualTo(Duration.ofHours(1).toNanos());
    }

    /** Plays a client that says these things once it is connected, and returns the payloads that they became. */
    private List<byte[]> capturedAfterTheHandshake(byte[]... sayings) throws IOException {
        try (World world = new World()) {
            try (Device server = world.server(capturing)) {
                Listener listener = server.listen(
                        world.address, ConnectionOptions.defaults().raw());
                Future<Connection> accepted = world.simulation.start("server", listener::accept);
                TcpEndpoint peer = dial(world);
                say(world, peer, MPA_REQUEST);
                assertThat(peer.read(ByteBuffer.allocate(100))).isEqualTo(20);
                for (byte[] bytes : sayings) {
                    say(world, peer, bytes);
                }
                peer.shutdownOutput();
                world.simulation.settle();
                accepted.cancel(true);
            }
            List<byte[]> payloads = payloads(Packet.readAll(file), world.address, true);
            assertThat(payloads.getFirst()).isEqualTo(MPA_REQUEST);
            return payloads.subList(1, payloads.size());
        }
    }

    private static TcpEndpoint dial(World world) throws IOException {
        TcpEndpoint stream = world.clientHost.connect(world.address);
        world.simulation.settle();
        assertThat(stream.finishConnect()).isTrue();
        return stream;
    }

    private static void say(World world, TcpEndpoint stream, byte[] bytes) throws IOException {
        assertThat(stream.write(ByteBuffer.wrap(bytes))).isEqualTo(bytes.length);
        world.simulation.settle();
    }

    private List<String> story(World world) throws IOException {
        return Packet.readAll(file).stream()
                .map(packet -> packet.describe(world.address))
                .toList();
    }

    private static void writeAndReadBack(Connection client, Connection server, byte[] data) throws RdmaException {
        RemoteRegion remote = server.share(server.allocate(data.length), Access.REMOTE_READ, Access.REMOTE_WRITE)
                .remote();
        Region local = client.allocate(data.length);
        local.segment().copyFrom(MemorySegment.ofArray(data));
        client.write(local, 0, remote, 0, data.length);
        client.read(remote, 0, local, 0, data.length);
    }

    /** Asserts that each direction is an MPA frame and then one FPDU to a packet, and that those carry the data. */
    private static void assertCarries(List<Packet> packets, InetSocketAddress server, byte[] data) {
        for (boolean toServer : List.of(true, false)) {
            List<byte[]> frames = payloads(packets, server, toServer);
            assertThat(frames.getFirst())
                    .startsWith((toServer ? "MPA ID Req Frame" : "MPA ID Rep Frame").getBytes(US_ASCII))
                    .hasSize(20 + ByteBuffer.wrap(frames.getFirst()).getChar(18));
            ByteArrayOutputStream carried = new ByteArrayOutputStream();
            for (byte[] fpdu : frames.subList(1, frames.size())) {
                int end = 2 + ByteBuffer.wrap(fpdu).getChar();
                assertThat(fpdu.length).isEqualTo(Math.ceilDiv(end, 4) * 4 + 4);
                if ((fpdu[3] & 0xF) == (toServer ? WRITE : READ_RESPONSE)) {
                    carried.write(fpdu, 16, end - 16);
                }
            }
            assertThat(Arrays.mismatch(carried.toByteArray(), data)).isEqualTo(-1);
        }
    }

    private static void assertCrc(byte[] fpdu) {
        CRC32C crc = new CRC32C();
        crc.update(fpdu, 0, fpdu.length - 4);
        assertThat(ByteBuffer.wrap(fpdu).order(ByteOrder.LITTLE_ENDIAN).getInt(fpdu.length - 4))
                .isEqualTo((int) crc.getValue());
    }

    private static List<byte[]> payloads(List<Packet> packets, InetSocketAddress server, boolean toServer) {
        return packets.stream()
                .filter(packet -> packet.to().equals(server) == toServer && packet.payload().length > 0)
                .map(Packet::payload)
                .toList();
    }

    private static byte[] join(List<byte[]> parts) {
        ByteArrayOutputStream all = new ByteArrayOutputStream();
        parts.forEach(all::writeBytes);
        return all.toByteArray();
    }

    private static byte[] noise(int length) {
        byte[] bytes = new byte[length];
        new SplittableRandom(length).nextBytes(bytes);
        return bytes;
    }
}
