package dev.verbena.sdp;

import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.testkit.WithVerbena;
import java.io.IOException;
import java.io.InputStream;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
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
