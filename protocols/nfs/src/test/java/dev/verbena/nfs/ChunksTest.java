package dev.verbena.nfs;

import static dev.verbena.testkit.internal.Waits.until;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.nfs.v3.Procedure;
import dev.verbena.testkit.WithVerbena;
import java.io.IOException;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Nested;
import org.junit.jupiter.api.Test;

/** RFC 8166 and 8797, against a scripted client. */
class ChunksTest {
    @Nested
    class Iwarp extends Cases {}

    @Nested
    @WithVerbena(simulated = false, provider = "roce")
    class Roce extends Cases {}

    abstract static class Cases extends Served {
        private static final int XID = 77;
        private static final Words MSG = Words.of(XID, 1, 32, 0);
        private static final Words NOMSG = Words.of(XID, 1, 32, 1);
        private static final Words NO_CHUNKS = Words.of(0, 0, 0);
        private static final Words ERR_CHUNK = Words.of(XID, 1, 32, 4, 2);

        private final byte[] data = random(9001);
        private RawRdma peer;
        private FileHandle file;

        @BeforeEach
        void connectLikeLinux() throws IOException {
            file("f", data);
            file = handle("f");
            peer = own(new RawRdma(testbed.client(), server.rdmaAddress(), RawRdma.LIKE_LINUX));
        }

        private static Words nfs(Procedure procedure, Object... arguments) {
            return Words.call(XID, 100_003, 3, procedure.number(), SELF, arguments);
        }

        private Words part(int from, int to) {
            return new Words(Arrays.copyOfRange(data, from, to));
        }

        @Test
        void theServerStatesItsThresholds() {
            assertThat(peer.connection.peer().privateData()).startsWith(RawRdma.LIKE_LINUX);
        }

        @Test
        void readFillsTheSegmentsInOrderAndSparesThePad() throws IOException {
            RawRdma.Segment first = peer.segment(4099);
            RawRdma.Segment second = peer.segment(4902);
            RawRdma.Segment pad = peer.segment("keep".getBytes(UTF_8));
            long before = counter("invalidations");
            peer.exchange(
                            MSG,
                            0,
                            true,
                            3,
                            first.whole(),
                            second.whole(),
                            pad.whole(),
                            0,
                            0,
                            nfs(Procedure.READ, file, 0L, 9001))
                    .expect(MSG, 0, true, 3, first.whole(), second.whole(), pad.filled(0), 0, 0)
                    .results(XID)
                    .expect(0, true)
                    .skip(84)
                    .expectOnly(9001, true, 9001);
            Words.of(first.contents(), second.contents()).expectOnly(part(0, 9001));
            assertThat(pad.contents().rest()).asString().isEqualTo("keep");
            assertThat(counter("invalidations")).isEqualTo(before + 1);
        }

        @Test
        void aFailedReadReturnsItsChunkUnused() throws IOException {
            RawRdma.Segment sink = peer.segment(100);
            peer.exchange(MSG, 0, true, 1, sink.whole(), 0, 0, nfs(Procedure.READ, root.handle(), 0L, 100))
                    .expect(MSG, 0, true, 1, sink.filled(0), 0, 0)
                    .results(XID)
                    .expect(21);
        }

        @Test
        void writePullsAnUnpaddedChunk() throws IOException {
            Words head = nfs(Procedure.WRITE, file, 9001L, 5001, 2, 5001);
            peer.exchange(
                            MSG,
                            true,
                            head.length(),
                            peer.segment(part(0, 3).rest()).whole(),
                            true,
                            head.length(),
                            peer.segment(part(3, 5001).rest()).whole(),
                            NO_CHUNKS,
                            head)
                    .expect(MSG, NO_CHUNKS)
                    .results(XID)
                    .expect(0);
            assertThat(export.resolve("f"))
                    .hasBinaryContent(Words.of(part(0, 9001), part(0, 5001)).rest());
        }

        @Test
        void aLongCallComesInAPositionZeroChunk() throws IOException {
            Words call = nfs(Procedure.WRITE, file, 1L, 9001, 2, data);
            peer.exchange(
                            NOMSG,
                            true,
                            0,
                            peer.segment(call.take(13)).whole(),
                            true,
                            0,
                            peer.segment(call.rest()).whole(),
                            NO_CHUNKS)
                    .expect(MSG, NO_CHUNKS)
                    .results(XID)
                    .expect(0);
            assertThat(export.resolve("f"))
                    .hasBinaryContent(Words.of(part(0, 1), part(0, 9001)).rest());
        }

        @Test
        void theReplyChunkIsUsedOnlyByALongReply() throws IOException {
            RawRdma.Segment unused = peer.segment(9000);
            peer.exchange(MSG, 0, 0, true, 1, unused.whole(), nfs(Procedure.READ, file, 0L, 5))
                    .expect(MSG, 0, 0, true, 1, unused.filled(0))
                    .results(XID)
                    .expect(0);
            RawRdma.Segment head = peer.segment(101);
            RawRdma.Segment tail = peer.segment(10_000);
            peer.exchange(MSG, 0, 0, true, 2, head.whole(), tail.whole(), nfs(Procedure.READ, file, 0L, 9001))
                    .expectOnly(NOMSG, 0, 0, true, 2, head.whole(), tail.filled(128 + 9004 - 101));
            Words.of(head.contents(), tail.contents())
                    .results(XID)
                    .expect(0)
                    .skip(88)
                    .expect(9001, true, data);
        }

        @Test
        void aClientWithoutPrivateDataGetsOneKibibyteAndNoInvalidation() throws IOException {
            RawRdma old = own(new RawRdma(testbed.client(), server.rdmaAddress(), new byte[0]));
            long before = counter("invalidations");
            assertThat(old.exchange(MSG, NO_CHUNKS, nfs(Procedure.READ, file, 0L, 868))
                            .length())
                    .isEqualTo(1024);
            old.exchange(MSG, NO_CHUNKS, nfs(Procedure.READ, file, 0L, 869)).expectOnly(ERR_CHUNK);
            old.exchange(MSG, 0, true, 1, old.segment(869).whole(), 0, 0, nfs(Procedure.READ, file, 0L, 869))
                    .expect(MSG);
            assertThat(counter("invalidations")).isEqualTo(before);
        }

        @Test
        void illFormedHeadersGetAnErrorAndTheConnectionGoesOn() throws IOException {
            Words call = nfs(Procedure.NULL);
            Words segment = peer.segment(8).whole();
            peer.exchange(XID, 2, 32, 0, NO_CHUNKS, call).expectOnly(XID, 2, 32, 4, 1, 1, 1);
            for (Words message : List.of(
                    Words.of(XID, 1, 32, 2, NO_CHUNKS, call),
                    Words.of(NOMSG, NO_CHUNKS),
                    Words.of(MSG, 2, 0, 0, call),
                    Words.of(MSG, true, 0, segment, NO_CHUNKS, call),
                    Words.of(MSG, true, 6, segment, NO_CHUNKS, call),
                    Words.of(MSG, true, 4000, segment, NO_CHUNKS, call),
                    Words.of(MSG, true, 8, segment, true, 12, segment, NO_CHUNKS, call),
                    Words.of(MSG, true, 8, 1, -1, 0L, NO_CHUNKS, call),
                    Words.of(MSG, 0, true, Integer.MAX_VALUE, call),
                    Words.of(MSG, 0, true, 65, Collections.nCopies(65, segment), 0, 0, call),
                    Words.of(MSG, NO_CHUNKS, Words.call(XID + 1, 100_003, 3, 0, 0)),
                    Words.of(MSG, 0, true, 1, segment, 0, 0, nfs(Procedure.READ, file, 0L, 9)))) {
                peer.exchange(message).expectOnly(ERR_CHUNK);
            }
            peer.send(1, 2, 3);
            peer.exchange(MSG, NO_CHUNKS, call)
                    .expect(MSG, NO_CHUNKS)
                    .results(XID)
                    .expectOnly();
        }

        @Test
        void aWrongKeyCostsThatConnectionAlone() throws IOException {
            Words head = nfs(Procedure.WRITE, file, 0L, 8, 2, 8);
            peer.send(MSG, true, head.length(), 12_345, 8, 0L, NO_CHUNKS, head);
            until(() -> !peer.connection.isConnected() && counter("buffers_open") == 0);
            assertThat(download(client.open(file))).isEqualTo(data);
        }

        @Test
        void aRepeatedCallIsAnsweredOnItsNewConnection() throws IOException {
            Words remove = nfs(Procedure.REMOVE, root.handle(), "f");
            Words first = peer.exchange(MSG, NO_CHUNKS, remove).expect(MSG, NO_CHUNKS);
            RawRdma second = own(new RawRdma(testbed.client(), server.rdmaAddress(), RawRdma.LIKE_LINUX));
            RawRdma.Segment spare = second.segment(500);
            second.exchange(MSG, 0, 0, true, 1, spare.whole(), remove)
                    .expectOnly(MSG, 0, 0, true, 1, spare.filled(0), first);
            first.results(XID).expect(0);
        }
    }
}
