package dev.verbena.sdp;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.verbena.testkit.WithVerbena;
import java.io.IOException;
import java.io.InputStream;
import java.lang.foreign.MemorySegment;
import java.net.SocketException;
import java.nio.ByteBuffer;
import java.nio.channels.SocketChannel;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;

/** A write that takes several short messages is read in one piece, as it would be on TCP. */
@WithVerbena(provider = "iwarp")
class ShortWritesTest extends Listening {
    private static final byte MORE_FOLLOWS = (byte) 0x80;

    @Test
    void flaggedDataWaitsForTheMessageBehindIt() throws IOException {
        RawPeer peer = connect();
        peer.send(peer.message(DATA, 100));
        InputStream in = listener.accept().socket().getInputStream();

        peer.send(peer.message(DATA, 512).put(1, MORE_FOLLOWS));
        peer.send(peer.message(DATA, 512).put(1, MORE_FOLLOWS));
        pass(Duration.ofMillis(100));
        assertThat(in.available()).isEqualTo(100);

        peer.send(peer.message(DATA, 1));
        pass(Duration.ofMillis(100));
        assertThat(in.available()).isEqualTo(1125);
    }

    @Test
    void aWholeWriteDoesNotWaitForTheRestOfTheNext() throws IOException {
        RawPeer peer = connect();
        peer.send(peer.message(DATA, 0));
        InputStream in = listener.accept().socket().getInputStream();

        // They arrive together, as the socket is not looked at before its next tick.
        peer.send(peer.message(DATA, 512).put(1, MORE_FOLLOWS));
        peer.send(peer.message(DATA, 1));
        peer.send(peer.message(DATA, 512).put(1, MORE_FOLLOWS));
        pass(Duration.ofMillis(100));

        assertThat(in.available()).isEqualTo(513);
    }

    @Test
    void flaggedDataWithNothingBehindItIsReadInTheEnd() throws IOException {
        RawPeer peer = connect();
        peer.send(peer.message(DATA, 7).put(1, MORE_FOLLOWS));
        SocketChannel socket = listener.accept();
        socket.socket().setSoTimeout(1000);

        assertThat(socket.socket().getInputStream().read(new byte[9])).isEqualTo(7);
    }

    @Test
    void furtherFlaggedDataDoesNotProlongTheWait() throws IOException {
        RawPeer peer = connect();
        peer.send(peer.message(DATA, 0));
        InputStream in = listener.accept().socket().getInputStream();

        for (int count = 0; count < 3; count++) {
            peer.send(peer.message(DATA, 7).put(1, MORE_FOLLOWS));
            pass(Duration.ofMillis(120));
        }

        assertThat(in.available()).isGreaterThanOrEqualTo(14);
    }

    @Test
    void flaggedDataIsReadBeforeAReset() throws IOException {
        RawPeer peer = connect();
        peer.send(peer.message(DATA, 7).put(1, MORE_FOLLOWS));
        SocketChannel socket = listener.accept();
        pass(Duration.ofMillis(50));
        peer.close();
        pass(Duration.ofMillis(50));

        assertThat(socket.read(ByteBuffer.allocate(9))).isEqualTo(7);
        assertThatThrownBy(() -> socket.read(ByteBuffer.allocate(9))).isInstanceOf(SocketException.class);
    }

    @Test
    void theFlagMeansNothingOnOtherMessages() throws IOException {
        RawPeer peer = connect();
        peer.send(peer.message(RESIZE, 4).putInt(528).put(1, MORE_FOLLOWS));
        Duration sentAt = testbed.simulation().elapsed();

        assertThat(peer.expect(RESIZE_ACK).getInt()).isEqualTo(528);
        assertThat(testbed.simulation().elapsed().minus(sentAt)).isLessThan(Duration.ofMillis(100));
    }

    @Test
    void aWriteThatTheEndOfTheRingCutsIsFlagged() throws IOException {
        RawPeer peer = connect();
        peer.send(peer.message(DATA, 0));
        SocketChannel socket = listener.accept();
        // The second asks for no completion, so the ring does not start over.
        socket.write(ByteBuffer.allocate(600));
        socket.write(ByteBuffer.allocate(400));
        pass(Duration.ofMillis(100));
        socket.write(ByteBuffer.allocate(1400));

        peer.expect(DATA);
        peer.expect(DATA);
        byte[] message = new byte[2048];
        assertThat(peer.connection.receive(MemorySegment.ofArray(message))).isEqualTo(16 + 1048);
        assertThat(message[1]).isEqualTo(MORE_FOLLOWS);
    }

    @Test
    void allPiecesButTheLastAreFlagged() throws IOException {
        assertThat(flagsOfThreePieces(32, 3)).containsExactly(MORE_FOLLOWS, MORE_FOLLOWS, (byte) 0);
    }

    @Test
    void theLastPieceThatHasACreditIsNotFlagged() throws IOException {
        assertThat(flagsOfThreePieces(4, 2)).containsExactly(MORE_FOLLOWS, (byte) 0);
    }

    private List<Byte> flagsOfThreePieces(int buffers, int expected) throws IOException {
        ByteBuffer hello = RawPeer.hello().putInt(0, buffers).putInt(20, 528).putInt(24, 528);
        try (RawPeer peer = new RawPeer(testbed.client(), listener.getLocalAddress(), hello)) {
            peer.buffers = buffers;
            peer.send(peer.message(DATA, 0));
            listener.accept().write(ByteBuffer.allocate(3 * 512));
            List<Byte> flags = new ArrayList<>();
            byte[] message = new byte[528];
            while (flags.size() < expected) {
                if (peer.connection.receive(MemorySegment.ofArray(message)) == message.length) {
                    flags.add(message[1]);
                }
            }
            return flags;
        }
    }
}
