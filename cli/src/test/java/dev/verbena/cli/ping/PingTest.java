package dev.verbena.cli.ping;

import static dev.verbena.cli.Run.verbena;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.nio.charset.StandardCharsets.US_ASCII;
import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.Access;
import dev.verbena.Addresses;
import dev.verbena.Connection;
import dev.verbena.ConnectionOptions;
import dev.verbena.Device;
import dev.verbena.Listener;
import dev.verbena.Region;
import dev.verbena.RemoteRegion;
import dev.verbena.Verbena;
import dev.verbena.cli.Loopback;
import dev.verbena.cli.Outcome;
import dev.verbena.cli.Relay;
import dev.verbena.cli.Run;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Where a test plays one end itself, it spells out rping's messages, and shares no code with the command. */
public class PingTest {
    private static final ConnectionOptions RAW = ConnectionOptions.defaults().raw();

    @ParameterizedTest
    @ValueSource(strings = {"127.0.0.1", "[::1]"})
    void aServerTakesClientAfterClient(String host) throws Exception {
        Loopback.assumePresent(host);
        try (Run server = Run.start("ping --listen " + host + ":0")) {
            assertThat(server.address()).startsWith(host + ':').doesNotEndWith(":0");
            assertThat(verbena("ping " + server.address()).results())
                    .singleElement()
                    .asString()
                    .startsWith("10 pings of 64 bytes to " + server.address() + ", data checked");
            assertThat(server.err.awaitContaining("INFO  served ")).endsWith(": 10 pings");
            for (String size : List.of("1", "65535", "1048576")) {
                assertThat(verbena("ping " + server.address() + " --count 2 --json --bind " + host + " --size " + size)
                                .json()
                                .getFirst())
                        .containsEntry("count", "2")
                        .containsEntry("size", size)
                        .containsKey("p50_us");
            }
            Outcome end = server.stop();
            assertThat(end.status()).isZero();
            assertThat(end.out()).isEmpty();
            assertThat(end.err()).noneMatch(Outcome::isComplaint);
        }
    }

    @Test
    void theServerAnswersUpToTheFirstNulWhileItServesOthers() throws Exception {
        try (Run server = Run.start("ping --listen :0");
                Device device = Verbena.open();
                Connection peer = device.connect(server.socketAddress(), RAW)) {
            Region text = peer.allocate(8);
            Region answer = peer.allocate(8);
            text.segment().copyFrom(MemorySegment.ofArray("abc\0defg".getBytes(US_ASCII)));
            answer.segment().fill((byte) '-');

            advertise(peer, peer.share(text, Access.REMOTE_READ).remote());
            receive(peer);
            assertThat(verbena("ping --count 1 " + server.address()).results()).hasSize(1);
            advertise(peer, peer.share(answer, Access.REMOTE_WRITE).remote());
            receive(peer);

            assertThat(textOf(answer)).isEqualTo("abc\0----");
        }
    }

    @Test
    void theClientSendsTheTextOfRping() throws Exception {
        List<String> texts = new ArrayList<>();
        assertThat(pingOwnServer(60, texts, false).results()).hasSize(1);
        assertThat(texts.get(0)).isEqualTo("rdma-ping-0: ABCDEFGHIJKL\0");
        assertThat(texts.get(1)).isEqualTo("rdma-ping-1: BCDEFGHIJKLM\0");
        assertThat(texts.get(55)).isEqualTo("rdma-ping-55: xyzABCDEFGH\0");
        assertThat(texts.get(58)).isEqualTo("rdma-ping-58: ABCDEFGHIJK\0");
    }

    @Test
    void theClientNoticesAnAnswerThatLacksItsLastByte() throws Exception {
        assertThat(pingOwnServer(1, new ArrayList<>(), true).error(1)).contains("ping 0", "damaged at byte 25");
    }

    @ParameterizedTest
    @ValueSource(longs = {0, 4097, 0xFFFF_FFFFL})
    void aLengthOutOfBoundsCostsOnlyThatClient(long length) throws Exception {
        try (Run server = Run.start("ping --listen :0 --size 4k");
                Device device = Verbena.open();
                Connection peer = device.connect(server.socketAddress(), RAW)) {
            advertise(peer, new RemoteRegion(0, length, 1));
            assertThat(server.err.awaitContaining("WARN  dropped ")).contains(length + " bytes", "from 1 to 4096");
            assertThat(verbena("ping --size 4k " + server.address()).results()).hasSize(1);
        }
    }

    @Test
    void theServerWritesNothingToASinkThatIsTooShort() throws Exception {
        try (Run server = Run.start("ping --listen :0");
                Device device = Verbena.open();
                Connection peer = device.connect(server.socketAddress(), RAW)) {
            Region text = peer.allocate(8);
            Region answer = peer.allocate(8);
            text.segment().fill((byte) 'x');
            advertise(peer, peer.share(text, Access.REMOTE_READ).remote());
            receive(peer);
            advertise(peer, peer.share(answer, Access.REMOTE_WRITE).remote().slice(0, 7));
            assertThat(server.err.awaitContaining("WARN  dropped ")).contains("7 bytes for an answer of 8");
            assertThat(answer.segment().toArray(JAVA_BYTE)).containsOnly(0);
        }
    }

    @ParameterizedTest
    @CsvSource({"3, a message of 3 bytes", "17, lost the connection"})
    void aMessageOfTheWrongLengthEndsThatClient(int length, String expected) throws Exception {
        try (Run server = Run.start("ping --listen :0");
                Device device = Verbena.open();
                Connection peer = device.connect(server.socketAddress(), RAW)) {
            peer.send(MemorySegment.ofArray(new byte[length]));
            assertThat(server.err.awaitContaining("WARN  dropped ")).contains(expected);
            // A close would report a message that was too long as undelivered.
            peer.abort();
        }
    }

    @Test
    void aClientThatIsTooLargeForTheServerIsToldWhereToLook() throws Exception {
        try (Run server = Run.start("ping --listen :0 --size 64")) {
            assertThat(verbena("ping --size 65 " + server.address()).error(1)).contains("pings of 65 bytes", "--size");
        }
    }

    @Test
    void anEndlessClientReportsWhenItIsStopped() throws Exception {
        try (Run server = Run.start("ping --listen :0");
                Relay relay = new Relay(server.socketAddress(), Relay.Fault.NONE, 4000);
                Run client = Run.start("ping --count 0 " + relay.address())) {
            relay.awaitTraffic();
            assertThat(client.stop().results()).singleElement().asString().contains("pings of 64 bytes");
        }
    }

    private static Outcome pingOwnServer(int count, List<String> texts, boolean cutShort) throws Exception {
        try (Device device = Verbena.open();
                Listener listener = device.listen(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), RAW);
                Run client =
                        Run.start("ping --size 26 --count " + count + " " + Addresses.format(listener.localAddress()));
                Connection peer = listener.accept()) {
            Region text = peer.allocate(26);
            for (int round = 0; round < count; round++) {
                RemoteRegion source = receive(peer);
                peer.read(source, 0, text, 0, source.length());
                texts.add(textOf(text));
                peer.send(MemorySegment.ofArray(new byte[16]));
                peer.write(text, 0, receive(peer), 0, cutShort ? 25 : 26);
                peer.send(MemorySegment.ofArray(new byte[16]));
            }
            Outcome outcome = client.finish();
            if (cutShort) {
                // A client that fails may reset the connection, which an orderly close would report.
                peer.abort();
            }
            return outcome;
        }
    }

    public static void advertise(Connection peer, RemoteRegion buffer) throws IOException {
        peer.send(MemorySegment.ofArray(ByteBuffer.allocate(16)
                .putLong(buffer.address())
                .putInt(buffer.key())
                .putInt((int) buffer.length())
                .array()));
    }

    public static RemoteRegion receive(Connection peer) throws IOException {
        byte[] message = new byte[16];
        assertThat(peer.receive(MemorySegment.ofArray(message))).isEqualTo(16);
        ByteBuffer fields = ByteBuffer.wrap(message);
        return new RemoteRegion(fields.getLong(0), fields.getInt(12), fields.getInt(8));
    }

    private static String textOf(Region region) {
        return new String(region.segment().toArray(JAVA_BYTE), US_ASCII);
    }
}
