package dev.verbena.sdp;

import static dev.verbena.sdp.Call.random;
import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.RdmaException;
import dev.verbena.testkit.WithVerbena;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.channels.SocketChannel;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** How receives grow and shrink by ChRcvBuf, against a scripted peer. */
@WithVerbena(provider = "iwarp")
class ResizeTest extends Listening {
    private static final int SHORT = 528, MEDIUM = 8208, LONG = 65_552, PEERS_FIRST = 32_784;

    private RawPeer peer;
    private SocketChannel socket;

    @BeforeEach
    void accept() throws IOException {
        peer = connect();
        peer.send(peer.message(DATA, 0));
        socket = listener.accept();
    }

    private void acknowledge(int size) throws IOException {
        peer.send(peer.message(RESIZE_ACK, 4).putInt(size));
        pass(Duration.ofMillis(100));
    }

    /** Returns the length of each message that the socket sends within a time. */
    private List<Integer> lengthsWithin(Duration time) throws IOException {
        pass(time);
        List<Integer> lengths = new ArrayList<>();
        MemorySegment message = MemorySegment.ofArray(new byte[70_000]);
        try {
            while (true) {
                lengths.add((int) peer.connection.receive(message, Duration.ZERO));
                peer.received++;
            }
        } catch (RdmaException e) {
            assertThat(e).hasMessageContaining("no message came in time");
            return lengths;
        }
    }

    private List<Integer> lengthsOfAWrite() throws IOException {
        socket.write(ByteBuffer.allocate(65_536));
        return lengthsWithin(Duration.ofMillis(100));
    }

    private void growThePeer() throws IOException {
        socket.write(ByteBuffer.allocate(40_000));
        assertThat(peer.expect(RESIZE).getInt()).isEqualTo(LONG);
        assertThat(lengthsWithin(Duration.ofMillis(100))).startsWith(PEERS_FIRST);
        acknowledge(LONG);
        assertThat(lengthsOfAWrite()).containsExactly(LONG);
    }

    @Test
    void aWriterThatFallsIdleAsksForTheFirstSizeAndUsesUpTheLongReceives() throws IOException {
        growThePeer();

        assertThat(peer.expect(RESIZE).getInt()).isEqualTo(PEERS_FIRST);
        assertThat(testbed.simulation().elapsed()).isBetween(Duration.ofSeconds(1), Duration.ofMillis(2500));
        peer.buffers = 40;
        acknowledge(PEERS_FIRST);

        assertThat(lengthsWithin(Duration.ofMinutes(1))).hasSize(31).containsOnly(16);
        assertThat(counter("resizes")).isEqualTo(2);
        assertThat(counter("buffer_bytes")).isZero();
    }

    @Test
    void aWriterThatGoesOnInBulkKeepsTheLongReceives() throws IOException {
        growThePeer();

        for (int count = 0; count < 8; count++) {
            pass(Duration.ofMillis(600));
            assertThat(lengthsOfAWrite()).containsExactly(LONG);
        }
    }

    /** Such an acknowledgement answers a flush request. */
    @Test
    void anAcknowledgementThatCrossesARequestToShrinkIsIgnored() throws IOException {
        growThePeer();
        ByteBuffer crossing = peer.message(RESIZE_ACK, 4).putInt(LONG);
        peer.expect(RESIZE);
        peer.send(crossing);
        pass(Duration.ofMillis(100));

        assertThat(lengthsOfAWrite()).allMatch(length -> length <= PEERS_FIRST);
    }

    /** Earlier releases answer so. */
    @Test
    void aPeerThatKeepsItsLongReceivesIsNotAskedAgain() throws IOException {
        growThePeer();
        peer.expect(RESIZE);
        acknowledge(LONG);

        assertThat(lengthsWithin(Duration.ofMinutes(1))).isEmpty();
        assertThat(lengthsOfAWrite()).containsExactly(LONG);
    }

    @Test
    void aRefusedRequestIsRepeatedWhileTheWriterGoesOn() throws IOException {
        socket.write(ByteBuffer.allocate(40_000));
        peer.expect(RESIZE);
        lengthsWithin(Duration.ofMillis(100));
        acknowledge(PEERS_FIRST);

        assertThat(lengthsOfAWrite()).containsExactly(PEERS_FIRST, PEERS_FIRST);
        assertThat(peer.expect(RESIZE).getInt()).isEqualTo(LONG);
    }

    @Test
    void receivesGrowThoughTheShortOnesAreFullAndNobodyReads() throws IOException {
        ByteBuffer data = ByteBuffer.wrap(random(15 * 512 + 8192));
        for (int count = 0; count < 15; count++) {
            if (count == 13) {
                peer.send(peer.message(RESIZE, 4).putInt(MEDIUM));
                pass(Duration.ofMillis(100));
            }
            peer.send(peer.message(DATA, 512).put(data.slice(count * 512, 512)));
        }

        assertThat(peer.expect(RESIZE_ACK).getInt()).isEqualTo(MEDIUM);
        peer.send(peer.message(DATA, 8192).put(data.slice(15 * 512, 8192)));
        assertThat(ByteBuffer.wrap(socket.socket().getInputStream().readNBytes(data.capacity())))
                .isEqualTo(data);
    }

    @Test
    void longReceivesGoBackOnceTheLastIsUsedUpAndRead() throws IOException {
        peer.send(peer.message(RESIZE, 4).putInt(LONG));
        sendEmpty(15);
        assertThat(peer.expect(RESIZE_ACK).getInt()).isEqualTo(LONG);
        peer.send(peer.message(DATA, 65_536).put(random(65_536)));

        peer.send(peer.message(RESIZE, 4).putInt(SHORT));
        assertThat(peer.expect(RESIZE_ACK).getInt()).isEqualTo(SHORT);
        sendEmpty(15);
        pass(Duration.ofSeconds(5));
        assertThat(counter("buffer_bytes")).isEqualTo(16 * LONG);

        assertThat(socket.socket().getInputStream().readNBytes(65_536)).isEqualTo(random(65_536));
        pass(Duration.ofSeconds(3));
        assertThat(counter("buffer_bytes")).isZero();
    }

    private void sendEmpty(int count) throws IOException {
        for (int left = count; left > 0; left--) {
            peer.send(peer.message(DATA, 0));
            pass(Duration.ofMillis(40));
        }
    }

    @Test
    void aBrokenConnectionKeepsItsLongReceivesOnlyUntilTheyAreRead() throws IOException {
        peer.send(peer.message(RESIZE, 4).putInt(LONG));
        peer.send(peer.message(DATA, 5));
        pass(Duration.ofMillis(100));
        peer.close();
        pass(Duration.ofSeconds(5));
        assertThat(counter("buffer_bytes")).isEqualTo(16 * LONG);

        assertThat(socket.read(ByteBuffer.allocate(9))).isEqualTo(5);
        assertThat(counter("buffer_bytes")).isZero();
    }

    @Test
    void shortWritesNeedNoBorrowedRingThoughMostAreUnsignalled() throws IOException {
        long before = testbed.server().counters().get("regions.registered_bytes");
        for (int count = 0; count < 100; count++) {
            socket.write(ByteBuffer.wrap(random(count + 1)));
            assertThat(peer.expect(DATA)).isEqualTo(ByteBuffer.wrap(random(count + 1)));
            peer.send(peer.message(DATA, 1));
            socket.read(ByteBuffer.allocate(1));
        }

        assertThat(testbed.server().counters()).containsEntry("regions.registered_bytes", before);
    }

    @Test
    void theShortBuffersOfAGatheringWriteShareAMessage() throws IOException {
        socket.write(new ByteBuffer[] {ByteBuffer.allocate(9), ByteBuffer.allocate(0), ByteBuffer.allocate(100)});

        assertThat(lengthsWithin(Duration.ofMillis(1))).containsExactly(16 + 109);
    }
}
