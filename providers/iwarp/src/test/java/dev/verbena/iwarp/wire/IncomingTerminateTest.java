package dev.verbena.iwarp.wire;

import static dev.verbena.iwarp.wire.Bytes.hex;
import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.Failure;
import dev.verbena.Opcode;
import dev.verbena.Reason;
import dev.verbena.Status;
import dev.verbena.iwarp.wire.Application.Completion;
import java.io.IOException;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Linux's siw swaps the layer and type nibbles, and has M, D and R at the low end of their byte. Both must be read. */
@ParameterizedClass
@EnumSource(names = {"GATHERING", "BYTE_BY_BYTE"})
class IncomingTerminateTest {
    private static final String OF_A_SEND = "4143 00000000 00000000 00000001 00000000";
    private static final String OF_A_WRITE = "c140 00007171 0000000000007000";
    private static final String OF_A_READ =
            "4141 00000000 00000001 00000001 00000000 00005151 0000000000001000 00000008 00007171 0000000000007000";

    private final Streams streams;

    IncomingTerminateTest(Streams streams) {
        this.streams = streams;
    }

    @ParameterizedTest
    @CsvSource({
        "RECEIVER_NOT_READY, 1202 c000 0016" + OF_A_SEND + ", 2102 0300 0004" + OF_A_SEND,
        "MESSAGE_TOO_LONG,   1205 c000 0016" + OF_A_SEND + ", 2105 0300 0004" + OF_A_SEND,
        "PROTOCOL_ERROR,     1203 c000 0016" + OF_A_SEND + ", 2103 0300 0004" + OF_A_SEND,
        "PROTOCOL_ERROR,     0206 c000 0016" + OF_A_SEND + ", 2006 0300 0004" + OF_A_SEND,
        "ACCESS_VIOLATION,   0209 c000 0016" + OF_A_SEND + ", 2009 0300 0004" + OF_A_SEND,
        "ACCESS_VIOLATION,   1100 c000 0012" + OF_A_WRITE + ", 1100 0300 0004" + OF_A_WRITE,
        "ACCESS_VIOLATION,   1101 c000 0012" + OF_A_WRITE + ", 1101 0300 0004" + OF_A_WRITE,
        "ACCESS_VIOLATION,   0100 e000 002e" + OF_A_READ + ", 1000 0700 0000" + OF_A_READ,
        "ACCESS_VIOLATION,   0102 e000 002e" + OF_A_READ + ", 1002 0700 0000" + OF_A_READ,
        "CONNECTION_LOST,    00ff 0000, 00ff 0000",
        "PROTOCOL_ERROR,     2002 0000, 0202 0000"
    })
    void bothLayoutsTellTheApplicationTheSame(Reason reason, String standard, String siw) throws IOException {
        Failure told = terminated(standard);
        assertThat(told.reason()).as(told.message()).isEqualTo(reason);
        assertThat(terminated(siw)).hasToString(told.toString());
    }

    @ParameterizedTest
    @ValueSource(
            strings = {"", "12", "ffff ffff", "3000 0000", "0000 e000", "0206 e000 00", "0206 c000 0016 1b5b324a0a0d00"
            })
    void aTerminateThatMakesNoSenseStillEndsTheConnection(String payload) throws IOException {
        try (Scene scene = new Scene(streams.options(), false)) {
            scene.peer.send(Segment.terminate(hex(payload)));
            Failure failure = scene.application.assertEnded(Reason.PROTOCOL_ERROR, Reason.CONNECTION_LOST);
            assertThat(failure.message()).doesNotContainPattern("\\p{Cntrl}");
            scene.assertContained();
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"0101 e000 002e", "1001 0700 0000"})
    void aRefusedReadTakesTheBlameAndTheRestAreFlushed(String control) throws IOException {
        try (Scene scene = new Scene(streams.options(), false)) {
            Segment refused = scene.pendingRead();
            scene.pendingAtomic();
            byte[] header = refused.header();
            // siw gives the size of the Read as its MSN.
            header[header.length - 5] = control.startsWith("1") ? 2 : header[header.length - 5];
            scene.peer.send(Segment.terminate(Bytes.concat(hex(control), header, refused.payload())));
            assertThat(scene.application.completions())
                    .containsExactlyInAnyOrder(
                            Completion.failure(1, Opcode.RECEIVE, Status.FLUSHED),
                            Completion.failure(2, Opcode.READ, Status.REMOTE_ACCESS_ERROR),
                            Completion.failure(3, Opcode.FETCH_AND_ADD, Status.FLUSHED));
        }
    }

    @Test
    void siwsRefusalOfAnAtomicIsNoLackOfReads() throws IOException {
        try (Scene scene = new Scene(streams.options(), false)) {
            scene.pendingAtomic();
            scene.peer.send(Segment.terminate(hex("2006 0000")));
            assertThat(scene.application.assertEnded(Reason.PROTOCOL_ERROR).message())
                    .contains("unexpected opcode");
        }
    }

    @Test
    void aReadIsNotBlamedForARefusedWrite() throws IOException {
        try (Scene scene = new Scene(streams.options(), false)) {
            scene.pendingRead();
            scene.peer.send(Segment.terminate(hex("1100 c000 0012" + OF_A_WRITE)));
            assertThat(scene.application.completions()).contains(Completion.failure(2, Opcode.READ, Status.FLUSHED));
        }
    }

    @Test
    void aTerminateMayBreakIntoAMessage() throws IOException {
        try (Scene scene = new Scene(streams.options(), true)) {
            scene.peer.send(
                    Segment.send(1, hex("01")).notLast(), Segment.terminate(hex("1100 c000 0012" + OF_A_WRITE)));
            scene.application.assertEnded(Reason.ACCESS_VIOLATION);
            scene.peer.expectEnd();
        }
    }

    private Failure terminated(String payload) throws IOException {
        try (Scene scene = new Scene(streams.options(), false)) {
            scene.peer.send(
                    Segment.terminate(hex(payload)),
                    Segment.write(scene.shared.key(), scene.shared.address(), hex("0badf00d")));
            scene.peer.expectEnd();
            scene.assertContained();
            return scene.application.queuePair.failure().orElseThrow();
        }
    }
}
