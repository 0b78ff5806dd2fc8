package dev.verbena.roce.wire;

import static dev.verbena.roce.wire.Bytes.NONE;
import static dev.verbena.roce.wire.Bytes.noise;
import static dev.verbena.roce.wire.Program.MTU;
import static dev.verbena.roce.wire.Program.term;
import static dev.verbena.roce.wire.ScriptedConnection.PEERS_REGION;
import static dev.verbena.roce.wire.ScriptedConnection.brief;
import static dev.verbena.roce.wire.TestPacket.RESPONSE_FIRST;
import static dev.verbena.roce.wire.TestPacket.RESPONSE_LAST;
import static dev.verbena.roce.wire.TestPacket.RESPONSE_MIDDLE;
import static dev.verbena.roce.wire.TestPacket.RESPONSE_ONLY;
import static dev.verbena.roce.wire.TestPacket.SEQUENCE;
import static dev.verbena.roce.wire.TestPacket.ack;
import static dev.verbena.roce.wire.TestPacket.atomicResponse;
import static dev.verbena.roce.wire.TestPacket.nak;
import static dev.verbena.roce.wire.TestPacket.response;
import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.Attribute;
import dev.verbena.Reason;
import java.io.IOException;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/** What the device makes of the answers to its requests. */
class RequesterTest {
    private static final byte[] WORD = new byte[8];

    @AutoClose
    private final SimulatedDevice bench = new SimulatedDevice();

    private ScriptedConnection link;

    @BeforeEach
    void connect() throws IOException {
        link = bench.connect();
    }

    @ParameterizedTest
    @ValueSource(ints = {256, 512, 1024, 2048, 4096})
    void messagesAreCutAtTheMtuWhereverTheirSegmentsEnd(int mtu) throws IOException {
        link = bench.connect(term(Attribute.PATH_MTU, mtu));
        int psn = 0;
        for (int length : new int[] {3, mtu - 1, mtu, mtu + 1, 2 * mtu, 3 * mtu - 2}) {
            link.sends.send(1, link.memory, 0, 1).and(link.memory, 9, 0).and(link.memory, 99, length - 1);
            byte[] message = Bytes.concat(link.bytes(0, 1), link.bytes(99, length - 1));
            List<TestPacket> frames = link.flush();
            assertThat(frames).hasSize(Math.ceilDiv(length, mtu));
            for (int index = 0; index < frames.size(); index++) {
                assertThat(frames.get(index).psn()).isEqualTo(psn++);
                assertThat(frames.get(index).payload())
                        .isEqualTo(Arrays.copyOfRange(message, index * mtu, Math.min(length, (index + 1) * mtu)));
            }
            link.tell(ack(psn - 1));
            // The same packets are a valid message in the other direction.
            link.receive(2, 0, 3 * mtu);
            assertThat(link.answerTo(frames.toArray(TestPacket[]::new))).endsWith("ack " + (psn - 1));
            assertThat(link.completions()).containsExactly("1 SEND " + length, "2 RECEIVE " + length);
            link.expectAt(0, message);
            link.assertMemory();
        }
    }

    @Test
    void anAckCompletesOnlyWholeMessagesAndCreditsDoNotMatter() {
        link.sends.send(1, link.memory, 0, 8);
        link.sends.write(2, link.memory, 0, 600, PEERS_REGION, 0);
        link.flush();
        link.tell(nak(2, 0x00));
        assertThat(link.completions()).containsExactly("1 SEND 8");
        link.tell(ack(3), ack(3));
        assertThat(link.completions()).containsExactly("2 WRITE 600");
    }

    @Test
    void aSequenceNakSendsItBackOnceAndAcrossTheWrap() throws IOException {
        link = bench.connect(term(Attribute.SEND_PSN, 0xFFFFFD));
        link.sends.send(1, link.memory, 0, 8);
        link.sends.write(2, link.memory, 0, 1000, PEERS_REGION, 0);
        List<TestPacket> first = link.flush();
        assertThat(brief(first)).isEqualTo("04 16777213, 06 16777214, 07 16777215, 07 0, 08 1");
        List<TestPacket> again = link.tell(nak(-1, SEQUENCE));
        assertThat(brief(again)).isEqualTo("07 16777215, 07 0, 08 1");
        assertThat(again.getFirst().payload()).isEqualTo(first.get(2).payload());
        assertThat(link.answerTo(nak(-1, SEQUENCE))).isEmpty();
        assertThat(link.completions()).containsExactly("1 SEND 8");
        assertThat(link.answerTo(nak(1, SEQUENCE))).isEqualTo("08 1");
        link.tell(ack(1));
        assertThat(link.completions()).containsExactly("2 WRITE 1000");
        assertThat(link.count("wire.retries")).isEqualTo(4);
    }

    /** Linux marks the rest of a Read as if it had never stopped, and the standard as a Read of its own. */
    @ParameterizedTest
    @ValueSource(ints = {RESPONSE_MIDDLE, RESPONSE_FIRST})
    void aLostResponseIsAskedForFromWhereItWas(int resumesWith) {
        link.sends.read(1, link.memory, 0, 600, PEERS_REGION, 0);
        link.flush();
        TestPacket last = response(RESPONSE_LAST, 2, noise(88, 2));
        List<TestPacket> again = link.tell(response(RESPONSE_FIRST, 0, noise(MTU, 0)), last, last);
        assertThat(again).hasSize(1);
        assertThat(again.getFirst().bytes)
                .isEqualTo(TestPacket.read(1, PEERS_REGION, MTU, 344).to(ScriptedConnection.PEER_QUEUE_PAIR).bytes);
        assertThat(link.count("dropped.out_of_order")).isEqualTo(2);
        link.tell(response(RESPONSE_FIRST, 0, noise(MTU, 9)), response(resumesWith, 1, noise(MTU, 1)), last);
        assertThat(link.completions()).containsExactly("1 READ 600");
        link.expectAt(0, Bytes.concat(noise(MTU, 0), noise(MTU, 1), noise(88, 2)));
        link.assertMemory();
    }

    static Stream<TestPacket> impliedNaks() {
        return Stream.of(ack(1), ack(2), nak(2, SEQUENCE), nak(2, TestPacket.NOT_READY | 1), atomicResponse(3, 7));
    }

    @ParameterizedTest
    @MethodSource("impliedNaks")
    void whatPassesAReadSendsItAgainAndDoesNotCompleteIt(TestPacket answer) {
        postOneOfEach();
        assertThat(link.answerTo(answer)).isEqualTo("0c 1, 04 2, 14 3");
        assertThat(link.completions()).containsExactly("0 WRITE 8");
        link.assertMemory();
        link.tell(response(RESPONSE_ONLY, 1, WORD), atomicResponse(3, 7));
        assertThat(link.completions()).containsExactly("1 READ 8", "2 SEND 8", "3 FETCH_AND_ADD 8");
    }

    @ParameterizedTest
    @CsvSource({
        "0x61, REMOTE_INVALID_REQUEST, MESSAGE_TOO_LONG",
        "0x62, REMOTE_ACCESS_ERROR, ACCESS_VIOLATION",
        "0x63, REMOTE_OPERATION_ERROR, PROTOCOL_ERROR",
        "0x7f, REMOTE_OPERATION_ERROR, PROTOCOL_ERROR"
    })
    void aFatalNakBlamesItsRequestAlone(int syndrome, String status, Reason reason) throws IOException {
        ScriptedConnection bystander = bench.connect();
        postOneOfEach();
        assertThat(link.tell(nak(2, syndrome))).isEmpty();
        assertThat(link.completions()).containsExactly("0 WRITE 8", "1 FLUSHED", "2 " + status, "3 FLUSHED");
        link.assertEnded(reason);
        assertThat(link.count("errors.received")).isOne();
        bystander.assertWorks();
    }

    static Stream<TestPacket> wrongResponses() {
        return Stream.of(
                response(RESPONSE_ONLY, 0, WORD),
                response(RESPONSE_ONLY, 1, NONE),
                response(RESPONSE_ONLY, 1, new byte[9]),
                response(RESPONSE_ONLY, 1, WORD).with(12, TestPacket.ACCESS),
                atomicResponse(1, 7),
                atomicResponse(2, 7),
                response(RESPONSE_ONLY, 3, WORD),
                atomicResponse(3, 7).with(12, TestPacket.ACCESS));
    }

    @ParameterizedTest
    @MethodSource("wrongResponses")
    void aResponseThatDoesNotFitFailsItsRequestAndLandsNowhere(TestPacket wrong) {
        postOneOfEach();
        if (wrong.psn() > 1) {
            link.tell(response(RESPONSE_ONLY, 1, link.bytes(64, 8)));
        }
        link.tell(wrong);
        assertThat(link.completions().get(wrong.psn())).isEqualTo(wrong.psn() + " REMOTE_OPERATION_ERROR");
        link.assertEnded(Reason.PROTOCOL_ERROR);
        link.assertMemory();
    }

    @Test
    void theReadDepthAndAFenceHoldRequestsBack() throws IOException {
        link = bench.connect(term(Attribute.OUTBOUND_READS, 2));
        link.sends.read(0, link.memory, 0, 8, PEERS_REGION, 0);
        link.sends.fetchAndAdd(1, link.memory, 8, PEERS_REGION, 0, 1);
        link.sends.read(2, link.memory, 16, 8, PEERS_REGION, 0);
        link.sends.send(3, link.memory, 64, 8).fenced();
        assertThat(brief(link.flush())).isEqualTo("0c 0, 14 1");
        assertThat(link.answerTo(response(RESPONSE_ONLY, 0, WORD))).isEqualTo("0c 2");
        assertThat(link.answerTo(atomicResponse(1, 0))).isEmpty();
        assertThat(link.answerTo(response(RESPONSE_ONLY, 2, WORD))).isEqualTo("04 3");
    }

    @Test
    void anEmptyWriteWaitsForTheReadsBeforeIt() throws IOException {
        link = bench.connect();
        link.sends.read(0, link.memory, 0, 8, PEERS_REGION, 0);
        link.sends.write(1, link.memory, 0, 0, PEERS_REGION, 0);
        assertThat(brief(link.flush())).isEqualTo("0c 0");
        assertThat(link.answerTo(response(RESPONSE_ONLY, 0, WORD))).isEqualTo("0a 1");
    }

    /** Linux repeats only what lies within one earlier request. */
    @Test
    void aLongReadIsAskedForInPiecesThatKeepTheirEnds() throws IOException {
        int packets = 1000;
        link = bench.connect(term(Attribute.OUTBOUND_READS, 1), packets * MTU);
        link.sends.read(1, link.memory, 0, link.memory.length(), PEERS_REGION, 0);
        List<TestPacket> asked = link.flush();
        for (int psn = 0; psn < packets; ) {
            assertThat(brief(asked)).isEqualTo("0c " + psn);
            assertThat(asked.getFirst().longAt(12)).isEqualTo(PEERS_REGION.address() + (long) psn * MTU);
            int end = psn + asked.getFirst().intAt(24) / MTU;
            assertThat(end - psn).isLessThan(packets);
            if (end - psn > 2) {
                TestPacket again = link.tell(piece(psn++), piece(psn + 1)).getFirst();
                assertThat(again.psn() + again.intAt(24) / MTU).isEqualTo(end);
            }
            while (psn < end) {
                asked = link.tell(piece(psn++));
            }
        }
        assertThat(link.completions()).containsExactly("1 READ " + packets * MTU);
        link.assertMemory();
    }

    private TestPacket piece(int psn) {
        link.expectAt(psn * MTU, noise(MTU, psn));
        return response(RESPONSE_MIDDLE, psn, noise(MTU, psn));
    }

    /** Each request's ID is its PSN. */
    private void postOneOfEach() {
        link.sends.write(0, link.memory, 0, 8, PEERS_REGION, 0);
        link.sends.read(1, link.memory, 64, 8, PEERS_REGION, 0);
        link.sends.send(2, link.memory, 0, 8);
        link.sends.fetchAndAdd(3, link.memory, 128, PEERS_REGION, 0, 1);
        assertThat(brief(link.flush())).isEqualTo("0a 0, 0c 1, 04 2, 14 3");
    }
}
