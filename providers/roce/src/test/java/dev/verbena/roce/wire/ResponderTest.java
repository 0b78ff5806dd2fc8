package dev.verbena.roce.wire;

import static dev.verbena.roce.wire.Bytes.NONE;
import static dev.verbena.roce.wire.Bytes.hex;
import static dev.verbena.roce.wire.Bytes.noise;
import static dev.verbena.roce.wire.Program.MTU;
import static dev.verbena.roce.wire.Program.term;
import static dev.verbena.roce.wire.TestPacket.FIRST;
import static dev.verbena.roce.wire.TestPacket.IMMEDIATE;
import static dev.verbena.roce.wire.TestPacket.LAST;
import static dev.verbena.roce.wire.TestPacket.ONLY;
import static dev.verbena.roce.wire.TestPacket.SEND;
import static dev.verbena.roce.wire.TestPacket.WRITE;
import static dev.verbena.roce.wire.TestPacket.add;
import static dev.verbena.roce.wire.TestPacket.plain;
import static dev.verbena.roce.wire.TestPacket.read;
import static dev.verbena.roce.wire.TestPacket.send;
import static dev.verbena.roce.wire.TestPacket.write;
import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.Access;
import dev.verbena.Attribute;
import dev.verbena.Grant;
import dev.verbena.RemoteRegion;
import java.io.IOException;
import java.util.List;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** What the device answers when requests are lost, repeated or reordered. */
class ResponderTest {
    @AutoClose
    private final SimulatedDevice bench = new SimulatedDevice();

    private ScriptedConnection link;
    private RemoteRegion grant;

    @BeforeEach
    void connect() throws IOException {
        link = bench.connect();
        grant = link.share(0, 4096, Access.values());
    }

    private TestPacket nothing(int psn) {
        return write(psn, grant, 0, NONE);
    }

    @Test
    void oneAckCoversWhatCameTogetherAndNoneComesUnasked() {
        assertThat(link.answerTo(nothing(0), nothing(1), nothing(2))).isEqualTo("ack 2");
        assertThat(link.answerTo(nothing(3).with(8, 0))).isEmpty();
        link.receive(1, 0, 1024);
        assertThat(link.answerTo(plain(SEND + FIRST, 4, new byte[MTU]).askingForAck()))
                .isEqualTo("ack 4");
    }

    @Test
    void aGapGetsOneNakUntilItIsFilled() {
        assertThat(link.answerTo(nothing(0), nothing(2))).isEqualTo("nak60 1");
        assertThat(link.answerTo(write(3, grant, 0, hex("01")), nothing(2), add(4, grant, 0, 1)))
                .isEmpty();
        assertThat(link.count("dropped.out_of_order")).isEqualTo(4);
        assertThat(link.answerTo(nothing(1))).isEqualTo("ack 1");
        assertThat(link.answerTo(nothing(3))).isEqualTo("nak60 2");
        link.assertMemory();
    }

    @Test
    void aPacketThatWasDroppedForOvertakingIsAskedForAgain() {
        assertThat(link.answerTo(nothing(1), nothing(0))).isEqualTo("nak60 1");
        assertThat(link.answerTo(nothing(2))).isEmpty();
        assertThat(link.answerTo(nothing(1), nothing(3), nothing(2), nothing(3)))
                .isEqualTo("ack 3");
    }

    @Test
    void halfOfThePsnsAreAheadAndHalfBehind() {
        assertThat(link.answerTo(nothing(0x7FFFFF))).isEqualTo("nak60 0");
        assertThat(link.answerTo(nothing(0x800000))).isEqualTo("ack 16777215");
    }

    @Test
    void aRepeatedSendOrWriteIsAcknowledgedAndNotCarriedOut() {
        link.receive(1, 8192, 8);
        link.receive(2, 8200, 8);
        link.tell(send(0, hex("01")), write(1, grant, 0, hex("02")));
        assertThat(link.answerTo(send(0, hex("03")))).isEqualTo("ack 1");
        assertThat(link.answerTo(write(1, grant, 0, hex("04")).with(8, 0))).isEqualTo("ack 1");
        assertThat(link.completions()).containsExactly("1 RECEIVE 1");
        assertThat(link.count("dropped.duplicates")).isEqualTo(2);
        link.expectAt(8192, hex("01"));
        link.expectAt(0, hex("02"));
        link.assertMemory();
    }

    @Test
    void aRepeatedAtomicGetsItsFirstResultOrNothing() {
        link.put(0, new byte[8]);
        for (int psn = 0; psn < 200; psn++) {
            link.tell(add(psn, grant, 0, 1));
        }
        for (int psn = 200 - 128; psn < 200; psn++) {
            assertThat(link.tell(add(psn, grant, 0, 1)).getFirst().longAt(16)).isEqualTo(psn);
        }
        assertThat(link.answerTo(add(0, grant, 0, 1), add(-1, grant, 0, 1))).isEmpty();
        assertThat(link.word(0)).isEqualTo(200);
    }

    @Test
    void aReadIsTakenUpAgainInTheMiddle() {
        assertThat(link.answerTo(read(0, grant, 0, 1000))).isEqualTo("0d 0, 0e 1, 0e 2, 0f 3");
        link.put(512, noise(488, 1));
        List<TestPacket> again = link.tell(read(2, grant, 512, 488));
        assertThat(ScriptedConnection.brief(again)).isEqualTo("0d 2, 0f 3");
        assertThat(Bytes.concat(again.get(0).payload(), again.get(1).payload())).isEqualTo(noise(488, 1));
        assertThat(link.answerTo(read(3, grant, 768, 257)))
                .as("a copy that reaches into new PSNs")
                .isEmpty();
        assertThat(link.answerTo(nothing(4))).isEqualTo("ack 4");
        assertThat(link.count("served.reads")).isOne();
    }

    @Test
    void noPlainAckHasThePsnOfAReadOrAtomic() {
        assertThat(link.answerTo(nothing(0), read(1, grant, 0, 300), add(3, grant, 0, 0)))
                .isEqualTo("0d 1, 0f 2, 12 3");
        assertThat(link.answerTo(nothing(0))).isEqualTo("ack 0");
        assertThat(link.answerTo(nothing(3))).as("a probe").isEqualTo("ack 0");
    }

    @Test
    void acksAndNaksWaitForEarlierResponses() {
        assertThat(link.answerTo(read(0, grant, 0, 300), nothing(2))).isEqualTo("0d 0, 0f 1, ack 2");
        assertThat(link.answerTo(read(3, grant, 0, 1), nothing(5))).isEqualTo("10 3, nak60 4");
    }

    @Test
    void aLateCopyOfAReadWhoseGrantIsGoneCostsNothing() throws IOException {
        RemoteRegion gone;
        try (Grant brief = link.queuePair.share(link.memory, 0, 8, Access.REMOTE_READ)) {
            gone = brief.remote();
            link.tell(read(0, gone, 0, 8));
        }
        assertThat(link.answerTo(read(1, grant, 0, 8), read(0, gone, 0, 8))).isEqualTo("10 1");
        assertThat(link.answerTo(read(0, gone, 0, 8))).isEqualTo("nak62 0");
        assertThat(link.hasEnded()).isFalse();
    }

    @Test
    void aSendWithoutAReceiveIsRefusedEachTimeAndWhatFollowsIsDropped() {
        assertThat(link.answerTo(send(0, NONE), write(1, grant, 0, hex("01")))).isEqualTo("nak2c 0");
        assertThat(link.answerTo(nothing(2))).isEmpty();
        assertThat(link.answerTo(plain(SEND + FIRST, 0, new byte[MTU]))).isEqualTo("nak2c 0");
        assertThat(link.count("dropped.no_receive")).isEqualTo(2);
        link.assertWorks();
    }

    @Test
    void aWriteWithImmediateDataIsRefusedAtItsLastPacket() {
        TestPacket first = TestPacket.of(WRITE + FIRST, 0, TestPacket.range(grant, 0, MTU + 1), new byte[MTU]);
        TestPacket last = TestPacket.of(WRITE + LAST + IMMEDIATE, 1, hex("00000007"), hex("01"))
                .askingForAck();
        assertThat(link.answerTo(first, last)).isEqualTo("nak2c 1");
        link.receive(1, 0, 0);
        assertThat(link.answerTo(first, last)).isEqualTo("ack 1");
        assertThat(link.completions()).containsExactly("1 RECEIVE_WRITE_WITH_IMMEDIATE 257 7");
        assertThat(link.answerTo(TestPacket.of(
                        WRITE + ONLY + IMMEDIATE,
                        2,
                        hex(hex(TestPacket.range(grant, 999, 1)) + "00000007"),
                        hex("02"))))
                .isEqualTo("nak2c 2");
        link.expectAt(0, Bytes.concat(new byte[MTU], hex("01")));
        link.assertMemory();
    }

    @Test
    void psnsWrapAround() throws IOException {
        link = bench.connect(term(Attribute.RECEIVE_PSN, 0xFFFFFD));
        grant = link.share(0, 4096, Access.values());
        link.put(1024, new byte[8]);
        assertThat(link.answerTo(add(-3, grant, 1024, 1), read(-2, grant, 0, 1024), nothing(3)))
                .isEqualTo("12 16777213, 0d 16777214, 0e 16777215, 0e 0, 0f 1, nak60 2");
        assertThat(link.answerTo(add(-3, grant, 1024, 1), read(-1, grant, 256, 768), nothing(2)))
                .isEqualTo("12 16777213, 0d 16777215, 0e 0, 0f 1, ack 2");
        assertThat(link.word(1024)).isOne();
    }
}
