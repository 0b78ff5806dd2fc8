package dev.verbena.nfs;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;
import static org.junit.jupiter.api.Assertions.assertThrows;

import dev.verbena.Connection;
import dev.verbena.ConnectionOptions;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.nfs.v3.Procedure;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.Collections;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** The largest message of each kind is served, and the next is not. */
class MessageLimitsTest extends Served {
    private static final int XID = 77;
    private static final int LONGEST = MIB + 8192;
    private static final Words MSG = Words.of(XID, 1, 32, 0);
    private static final Words NOMSG = Words.of(XID, 1, 32, 1);
    private static final Words ERR_CHUNK = Words.of(XID, 1, 32, 4, 2);
    private static final Words NULL = Words.call(XID, 100_003, 3, 0, SELF);

    private RawRdma peer;

    @BeforeEach
    void connectLikeLinux() throws IOException {
        peer = own(new RawRdma(testbed.client(), server.rdmaAddress(), RawRdma.LIKE_LINUX));
    }

    private static byte[] padded(Words message, int length) {
        return Arrays.copyOf(message.rest(), length);
    }

    @Test
    void aReadIsCutToOneMebibyteAndAWriteOfThatIsWhole() throws IOException {
        file("f", new byte[2 * MIB]);
        FileHandle file = handle("f");

        raw.nfs(Procedure.WRITE, file, 0L, MIB, 0, random(MIB)).expect(0);
        Words reply = raw.nfs(Procedure.READ, file, 0L, MIB + 1)
                .expect(0, true)
                .skip(84)
                .expect(MIB, false);

        assertThat(Arrays.mismatch(reply.opaque(), random(MIB))).isEqualTo(-1);
    }

    @Test
    void theSegmentsOfAllChunksCountTogether() throws IOException {
        Words segment = peer.segment(8).whole();
        Words half = Words.of(true, 32, Collections.nCopies(32, segment));
        Words more = Words.of(true, 33, Collections.nCopies(33, segment));

        peer.exchange(MSG, 0, half, 0, more, NULL).expectOnly(ERR_CHUNK);
        peer.exchange(MSG, Collections.nCopies(65, Words.of(true, NULL.length(), segment)), 0, 0, 0, NULL)
                .expectOnly(ERR_CHUNK);
        peer.exchange(MSG, 0, half, 0, half, NULL).expect(MSG);
    }

    @Test
    void aCallHasSixteenWriteChunks() throws IOException {
        Words chunk = Words.of(true, 1, peer.segment(8).whole());

        peer.exchange(MSG, 0, Collections.nCopies(17, chunk), 0, 0, NULL).expectOnly(ERR_CHUNK);
        peer.exchange(MSG, 0, Collections.nCopies(16, chunk), 0, 0, NULL).expect(MSG);
    }

    @Test
    void aSendAboveFourKibibytesEndsThatConnectionAlone() throws IOException {
        Words call = Words.of(MSG, 0, 0, 0, NULL);
        Connection wide = own(testbed.client()
                .connect(
                        server.rdmaAddress(),
                        ConnectionOptions.defaults().withReceives(1, 8192).raw()));

        wide.send(MemorySegment.ofArray(padded(call, 4097)));

        assertThat(assertThrows(RdmaException.class, () -> wide.receive(MemorySegment.NULL))
                        .reason())
                .isEqualTo(Reason.MESSAGE_TOO_LONG);
        peer.exchange(new Words(padded(call, 4096))).expect(MSG, 0, 0, 0).results(XID);
    }

    @Test
    void aCallInAChunkIsNoLongerThanARecord() throws IOException {
        RawRdma.Segment call = peer.segment(padded(NULL, LONGEST + 1));

        peer.exchange(NOMSG, true, 0, call.whole(), 0, 0, 0).expectOnly(ERR_CHUNK);
        peer.exchange(NOMSG, true, 0, call.filled(LONGEST), 0, 0, 0)
                .expect(MSG, 0, 0, 0)
                .results(XID);
    }

    @Test
    void aRecordOneByteTooLongEndsThatConnectionAlone() throws IOException {
        RawTcp greedy = connect();

        greedy.write(Words.of(0x8000_0000 | (LONGEST + 1)));

        assertThatIOException().isThrownBy(greedy::receive);
        assertThat(counter("connections_dropped")).isOne();
        raw.exchange(new Words(padded(NULL, LONGEST))).results(XID);
    }
}
