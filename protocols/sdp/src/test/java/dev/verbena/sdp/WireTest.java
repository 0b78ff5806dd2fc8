package dev.verbena.sdp;

import static dev.verbena.sdp.Call.random;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.verbena.Access;
import dev.verbena.Device;
import dev.verbena.RdmaException;
import dev.verbena.Region;
import dev.verbena.RemoteRegion;
import dev.verbena.Verbena;
import dev.verbena.testkit.WithVerbena;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.SocketException;
import java.net.StandardSocketOptions;
import java.nio.ByteBuffer;
import java.nio.channels.ClosedByInterruptException;
import java.nio.channels.SocketChannel;
import java.time.Duration;
import java.util.HexFormat;
import java.util.List;
import java.util.concurrent.Future;
import java.util.function.Function;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Named;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestInfo;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/** The messages themselves, against a scripted peer. */
class WireTest extends Listening {
    private RawPeer peer;
    private SocketChannel socket;

    @BeforeEach
    void accept() throws IOException {
        peer = connect();
        peer.send(peer.message(DATA, 0));
        socket = listener.accept();
    }

    private static ByteBuffer direct(int length) {
        return ByteBuffer.allocateDirect(length).put(random(length)).flip();
    }

    @Test
    void theHelloAckOffersBuffersAndOneAdvertisement() {
        assertThat(peer.connection.peer().privateData())
                .hasSize(196)
                .startsWith(HexFormat.of()
                        .parseHex("01000010" + "000000c4" + "00000000" + "00000000" + "22000001" + "00000210"));
    }

    @ParameterizedTest
    @CsvSource({
        "0, 1, no SDP Hello",
        "7, 91, no SDP Hello",
        "16, 0x11, version of SDP",
        "17, 0, version of IP",
        "19, 0, no advertisement",
        "3, 2, too little",
        "26, 0, too little"
    })
    void aBadHelloIsRejectedWithItsFault(int offset, int value, String fault) {
        assertThatThrownBy(() -> new RawPeer(
                        testbed.client(),
                        listener.getLocalAddress(),
                        RawPeer.hello().put(offset, (byte) value)))
                .isInstanceOfSatisfying(
                        RdmaException.class,
                        e -> assertThat(new String(e.failure().privateData(), UTF_8))
                                .contains(fault));
        assertThat(counter("connections_refused")).isOne();
    }

    static Stream<Named<Function<RawPeer, ByteBuffer>>> mistakes() {
        return Stream.of(
                Named.of("shorter than its header", _ -> ByteBuffer.allocate(15)),
                Named.of("not as long as it says", peer -> peer.message(DATA, 4).putInt(4, 21)),
                Named.of("out of sequence", peer -> peer.message(DATA, 1).putInt(8, 9)),
                Named.of(
                        "acknowledges what was not sent",
                        peer -> peer.message(DATA, 1).putInt(12, 9)),
                Named.of("unknown kind 253", peer -> peer.message(0xFD, 16)),
                Named.of("wrong length for its kind", peer -> peer.message(RESIZE, 3)),
                Named.of("not asked for", peer -> peer.message(RESIZE_ACK, 4).putInt(9000)),
                Named.of(
                        "advertisement has the wrong length",
                        peer -> peer.message(AVAILABLE, 18).putInt(1)),
                Named.of(
                        "advertisement has the wrong length",
                        peer -> peer.message(AVAILABLE, 16).putInt(-1)));
    }

    @ParameterizedTest
    @MethodSource("mistakes")
    void aMistakeAbortsItsConnection(Function<RawPeer, ByteBuffer> mistake, TestInfo test) throws IOException {
        peer.send(mistake.apply(peer));
        assertThatThrownBy(() -> socket.read(ByteBuffer.allocate(9)))
                .isInstanceOf(SocketException.class)
                .hasMessageContaining(test.getDisplayName().replaceFirst("^\\[\\d+] (mistake *= *)?", ""));
        assertThat(counter("malformed")).isOne();
    }

    @Test
    void creditsThatAreSpentCannotBeTakenBack() throws IOException {
        socket.write(ByteBuffer.allocate(1));
        peer.buffers = 0;
        peer.send(peer.message(DATA, 0));
        assertThatThrownBy(() -> socket.read(ByteBuffer.allocate(9))).hasMessageContaining("takes back credits");
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void anEndWithoutDisconnectIsAReset(boolean aborts) throws IOException {
        if (aborts) {
            peer.send(peer.message(ABORT, 0));
        } else {
            peer.connection.close();
        }
        assertThatThrownBy(() -> socket.read(ByteBuffer.allocate(9))).hasMessageStartingWith("Connection reset");
    }

    @Test
    void theSideThatEndsFirstDisconnects() throws IOException {
        socket.write(ByteBuffer.allocate(3));
        socket.shutdownOutput();
        assertThat(peer.expect(DATA).remaining()).isEqualTo(3);
        peer.expect(DISCONNECT);
        peer.send(peer.message(DISCONNECT, 0));
        assertThat(socket.read(ByteBuffer.allocate(1))).isEqualTo(-1);
        testbed.until(() -> !peer.connection.isConnected());
        assertThat(counter("resets")).isZero();
    }

    private void advertise(byte[] data, int inline) throws IOException {
        Region region = peer.connection.allocate(data.length);
        region.segment().copyFrom(MemorySegment.ofArray(data));
        RemoteRegion remote = peer.connection.share(region, Access.REMOTE_READ).remote();
        peer.send(peer.message(AVAILABLE, 16 + inline)
                .putInt(data.length)
                .putInt(remote.key())
                .putLong(remote.address())
                .put(data, 0, inline));
    }

    @Test
    void anAdvertisementIsReadInStepsBehindItsInlineBytes() throws IOException {
        advertise(random(150_000), 100);
        ByteBuffer into = ByteBuffer.allocateDirect(150_000);
        assertThat(socket.read(into.limit(100_000))).isEqualTo(100_000);
        assertThat(peer.expect(READ_COMPLETE).getInt()).isEqualTo(99_900);
        assertThat(socket.read(into.limit(150_000))).isEqualTo(50_000);
        assertThat(peer.expect(READ_COMPLETE).getInt()).isEqualTo(50_000);
        assertThat(into.flip()).isEqualTo(direct(150_000));
        assertThat(counter("bytes_received_without_copy")).isEqualTo(149_900);
    }

    @Test
    void aReaderWithAHeapBufferAsksForMessages() throws IOException {
        advertise(random(150_000), 100);
        assertThat(socket.read(ByteBuffer.allocate(150_000))).isEqualTo(100);
        peer.expect(SEND_SMALL);
    }

    @Test
    void aCancelIsAnsweredThoughNobodyReads() throws IOException {
        advertise(random(150_000), 1);
        peer.send(peer.message(CANCEL, 0));
        peer.expect(SEND_SMALL);
        assertThat(counter("advertisements_declined")).isOne();
    }

    @Test
    void aLargeWriteIsOfferedAndWhatIsDeclinedComesInMessages() throws Exception {
        int length = 300_000;
        Call<Integer> write = Call.start(() -> socket.write(direct(length)));
        ByteBuffer offer = peer.expect(AVAILABLE);
        assertThat(offer.getInt(0)).isEqualTo(length);
        RemoteRegion remote = new RemoteRegion(offer.getLong(8), length, offer.getInt(4));
        // The writer's patience runs out, and its buffer stays on offer until the answer.
        peer.expect(CANCEL);
        Region copy = peer.connection.allocate(length);
        copy.segment().asByteBuffer().put(offer.get(16));
        peer.connection.read(remote, 1, copy, 1, length - 11);
        peer.send(peer.message(READ_COMPLETE, 4).putInt(length - 11));
        peer.send(peer.message(SEND_SMALL, 0));
        assertThat(copy.segment()
                        .asByteBuffer()
                        .position(length - 10)
                        .put(peer.expect(DATA))
                        .flip())
                .isEqualTo(direct(length));
        assertThat(write.result()).isEqualTo(length);
        assertThatThrownBy(() -> peer.connection.read(remote, 0, copy, 0, 1)).isInstanceOf(RdmaException.class);
    }

    @Test
    void aResizeIsAcknowledgedOnceEveryShortBufferIsUsedUp() throws IOException {
        peer.send(peer.message(RESIZE, 4).putInt(1 << 20));
        for (int left = 15; left > 0; left--) {
            peer.send(peer.message(DATA, 1));
            assertThat(socket.read(ByteBuffer.allocate(1))).isOne();
        }
        assertThat(peer.expect(RESIZE_ACK).getInt()).isEqualTo(65_552);
        peer.send(peer.message(DATA, 65_536));
        assertThat(socket.read(ByteBuffer.allocate(70_000))).isEqualTo(65_536);
    }

    @ParameterizedTest
    @ValueSource(strings = {"channel", "socket", "socket's option"})
    @WithVerbena(provider = "iwarp")
    void anIdleConnectionIsProbedIfItsOwnerAsks(String through) throws IOException {
        socket.write(ByteBuffer.allocate(2));
        peer.expect(DATA);
        pass(Duration.ofSeconds(100));
        assertThat(counter("keep_alives")).isZero();
        switch (through) {
            case "channel" -> socket.setOption(StandardSocketOptions.SO_KEEPALIVE, true);
            case "socket" -> socket.socket().setKeepAlive(true);
            default -> socket.socket().setOption(StandardSocketOptions.SO_KEEPALIVE, true);
        }
        pass(Duration.ofSeconds(89));
        assertThat(counter("keep_alives")).isEqualTo(3);
        socket.write(ByteBuffer.allocate(1));
        assertThat(peer.expect(DATA).remaining()).isOne();
    }

    @Test
    @WithVerbena(provider = "iwarp")
    void aClosedSocketDoesNotWaitForItsPeerForEver() throws IOException {
        socket.close();
        peer.expect(DISCONNECT);
        pass(Duration.ofSeconds(179));
        assertThat(counter("connections_open")).isOne();
        pass(Duration.ofSeconds(2));
        assertThat(counter("connections_open")).isZero();
    }

    @Test
    @WithVerbena(provider = "iwarp")
    void aLingeringCloseWaitsForAReaderHoweverLongItPauses() throws Exception {
        peer.buffers = 2;
        peer.send(peer.message(DATA, 1));
        socket.read(ByteBuffer.allocate(1));
        socket.setOption(StandardSocketOptions.SO_LINGER, 1000).write(ByteBuffer.allocate(5));
        Future<Object> close = testbed.start("close", () -> {
            socket.close();
            return socket;
        });
        pass(Duration.ofMinutes(10));
        assertThat(close).isNotDone();
        assertThat(peer.expect(RESIZE).getInt()).isEqualTo(FLUSH_REQUEST);
        peer.buffers = 32;
        peer.send(peer.message(DATA, 0));
        assertThat(peer.expect(DATA).remaining()).isEqualTo(5);
        peer.expect(DISCONNECT);
        peer.send(peer.message(DATA, 0));
        close.get();
    }

    @Test
    void aWriteThatIsCutShortTakesItsOfferBackAndTheStreamEndsInOrder() throws Exception {
        Call<Integer> write = Call.start(() -> socket.write(direct(300_000)));
        peer.expect(AVAILABLE);
        socket.close();
        peer.expect(CANCEL);
        peer.send(peer.message(SEND_SMALL, 0));
        peer.expect(DISCONNECT);
        assertThat(write.result()).isOne();
    }

    @Test
    void aWriteThatIsCutShortResetsAPeerThatKeepsItsOffer() throws Exception {
        Call<Integer> write = Call.start(() -> socket.write(direct(300_000)));
        peer.expect(AVAILABLE);
        write.interrupt();
        peer.expect(CANCEL);
        peer.expect(ABORT);
        assertThat(write.failure()).isInstanceOf(ClosedByInterruptException.class);
    }

    @Test
    void anEndIsAcknowledgedThoughNobodyReads() throws IOException {
        peer.send(peer.message(DATA, 5));
        peer.send(peer.message(DISCONNECT, 0));
        peer.awaitAcknowledgement();
    }

    /** On iWARP, a Send that has completed may still be in this host's kernel. */
    @Test
    void dataThatThePeerHasNotAcknowledgedIsNotDelivered() throws Exception {
        socket.write(ByteBuffer.allocate(3));
        socket.close();
        peer.expect(DATA);
        peer.expect(DISCONNECT);
        peer.close();
        testbed.until(() -> counter("connections_open") == 0);
        assertThatThrownBy(sdp::close).hasMessageContaining("could not deliver");
    }

    @Test
    void closingAllHeedsALingerOfZero() throws IOException {
        socket.setOption(StandardSocketOptions.SO_LINGER, 0);
        sdp.close();
        peer.expect(ABORT);
    }

    @Test
    void aWildcardTakesBothVersionsOfIp() throws IOException {
        try (Device device = Verbena.open("iwarp");
                Sdp unbound = Sdp.on(device);
                ServerSocket server = unbound.serverSocketFactory().createServerSocket(0)) {
            for (String host : List.of("127.0.0.1", "::1")) {
                unbound.socketFactory().createSocket(host, server.getLocalPort());
                assertThat(server.accept().getInetAddress()).isEqualTo(InetAddress.ofLiteral(host));
            }
        }
    }
}
