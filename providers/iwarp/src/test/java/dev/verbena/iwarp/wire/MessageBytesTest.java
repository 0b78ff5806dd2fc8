package dev.verbena.iwarp.wire;

import static dev.verbena.iwarp.wire.Bytes.hex;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.Access;
import dev.verbena.Event;
import dev.verbena.EventQueue;
import dev.verbena.Grant;
import dev.verbena.Opcode;
import dev.verbena.Reason;
import dev.verbena.RemoteRegion;
import dev.verbena.Status;
import dev.verbena.iwarp.wire.Application.Completion;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.time.Duration;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;

/** Each message in both directions, byte for byte. */
@ParameterizedClass
@EnumSource(Streams.class)
class MessageBytesTest {
    private static final RemoteRegion REMOTE = new RemoteRegion(0x1122334455667780L, 64, 0xa1b2c3d4);
    private static final byte[] ABCD = hex("61626364");

    @AutoClose
    private final Bench bench;

    private final Application app;
    private final ScriptedPeer peer;

    MessageBytesTest(Streams streams) throws IOException {
        bench = new Bench(streams.options());
        app = bench.newApplication();
        peer = bench.connect(app);
        app.put(0, ABCD);
    }

    @Test
    void theCrcCoversTheWholeFrameAndIsLittleEndian() throws IOException {
        byte[] frame = hex("0016 4143 00000000 00000000 00000001 00000000 61626364 71644d92");
        assertThat(Segment.send(1, ABCD).framed(true)).isEqualTo(frame);
        Application checked = bench.newApplication();
        ScriptedPeer checking = bench.connect(checked, true, 16);
        checked.receive(1, 100, 4);
        checking.send(frame);
        assertThat(checked.completions()).containsExactly(Completion.success(1, Opcode.RECEIVE, 4));
        checked.send(2, 100, 4);
        checking.expect(frame);
    }

    @ParameterizedTest
    @CsvSource({"0, 0012, ''", "1, 0013, 61000000", "2, 0014, 61620000", "3, 0015, 61626300", "4, 0016, 61626364"})
    void aSendIsPaddedToFourBytes(int length, String lengthField, String padded) throws IOException {
        byte[] frame = hex(lengthField + "4143 00000000 00000000 00000001 00000000" + padded + "00000000");
        app.send(1, 0, length);
        peer.expect(frame);
        app.receive(2, 100, 8);
        peer.send(frame);
        assertThat(app.completions())
                .containsExactly(
                        Completion.success(1, Opcode.SEND, length), Completion.success(2, Opcode.RECEIVE, length));
        app.expectAt(100, app.bytes(0, length));
        app.assertMemory();
    }

    @Test
    void reservedBitsPadAndAnUnusedCrcAreIgnored() throws IOException {
        app.receive(1, 100, 8);
        peer.send(hex("0013 7d73 ffffffff 00000000 00000001 00000000 61ffffff deadbeef"));
        assertThat(app.completions()).containsExactly(Completion.success(1, Opcode.RECEIVE, 1));
        app.expectAt(100, hex("61"));
        app.assertMemory();
    }

    @Test
    void theFourKindsOfSendShareOneSequence() throws IOException {
        app.sends.send(1, app.memory, 0, 4);
        app.sends.send(2, app.memory, 0, 4).invalidating(REMOTE);
        app.sends.send(3, app.memory, 0, 4).solicited();
        app.sends.send(4, app.memory, 0, 4).invalidating(REMOTE).solicited();
        app.sends.flush();
        peer.expect(hex("0016 4143 00000000 00000000 00000001 00000000 61626364 00000000"));
        peer.expect(hex("0016 4144 a1b2c3d4 00000000 00000002 00000000 61626364 00000000"));
        peer.expect(hex("0016 4145 00000000 00000000 00000003 00000000 61626364 00000000"));
        peer.expect(hex("0016 4146 a1b2c3d4 00000000 00000004 00000000 61626364 00000000"));
        peer.expectSilence();
    }

    @ParameterizedTest
    @CsvSource({
        "43, RECEIVE, false",
        "44, RECEIVE_WITH_INVALIDATE, false",
        "45, RECEIVE, true",
        "46, RECEIVE_WITH_INVALIDATE, true",
        "48, RECEIVE_WRITE_WITH_IMMEDIATE, false",
        "49, RECEIVE_WRITE_WITH_IMMEDIATE, true"
    })
    void theOpcodeDecidesWhatIsInvalidatedAndWhoIsWoken(String control, Opcode opcode, boolean solicited)
            throws IOException {
        Grant grant = app.share(200, 8, Access.REMOTE_WRITE);
        int key = grant.remote().key();
        EventQueue events = bench.device.createEventQueue();
        app.queue.requestSolicitedEvent(events);
        app.receive(1, 100, 8);
        peer.send(hex("001a 41%s %08x 00000000 00000001 00000000 0000000000000000 00000000".formatted(control, key)));
        boolean invalidates = opcode == Opcode.RECEIVE_WITH_INVALIDATE;
        assertThat(app.completions()).singleElement().satisfies(completion -> {
            assertThat(completion.opcode()).isEqualTo(opcode);
            assertThat(completion.immediate()).isEqualTo(invalidates ? key : 0);
        });
        assertThat(grant.isValid()).isEqualTo(!invalidates);
        assertThat(events.next(Duration.ZERO).orElse(null) instanceof Event.CompletionsReady)
                .isEqualTo(solicited);
    }

    @Test
    void aWriteGoesOutAndComesIn() throws IOException {
        app.sends.write(1, app.memory, 0, 3, REMOTE, 8);
        app.sends.flush();
        peer.expect(hex("0011 c140 a1b2c3d4 1122334455667788 61626300 00000000"));
        RemoteRegion local = app.share(200, 8, Access.REMOTE_WRITE).remote();
        peer.send(hex("0011 c140 %08x %016x 61626300 00000000".formatted(local.key(), local.address() + 5)));
        assertThat(app.completions()).containsExactly(Completion.success(1, Opcode.WRITE, 3));
        app.expectAt(205, hex("616263"));
        app.assertMemory();
    }

    @Test
    void aReadIsAnswered() throws IOException {
        RemoteRegion local = app.share(0, 4, Access.REMOTE_READ).remote();
        peer.send(hex(
                "002e 4141 00000000 00000001 00000001 00000000 a1b2c3d4 1122334455667788 00000003 %08x %016x 00000000"
                        .formatted(local.key(), local.address() + 1)));
        peer.expect(hex("0011 c142 a1b2c3d4 1122334455667788 62636400 00000000"));
        assertThat(app.completions()).isEmpty();
    }

    @Test
    void aReadCompletesWithItsResponse() throws IOException {
        app.sends.read(1, app.memory, 100, 3, REMOTE, 8);
        app.sends.flush();
        peer.expect(hex("002e 4141 00000000 00000001 00000001 00000000"));
        String sink = hex(peer.read(12));
        peer.expect(hex("00000003 a1b2c3d4 1122334455667788 00000000"));
        assertThat(app.completions()).isEmpty();
        peer.send(hex("0011 c142" + sink + "61626300 00000000"));
        assertThat(app.completions()).containsExactly(Completion.success(1, Opcode.READ, 3));
        app.expectAt(100, hex("616263"));
        app.assertMemory();
    }

    @Test
    void theKeyOfAnEmptyWriteOrReadIsNotChecked() throws IOException {
        peer.send(hex("000e c140 0badbad0 ffffffffffffffff 00000000"));
        peer.send(hex("002e 4141 00000000 00000001 00000001 00000000 a1b2c3d4 1122334455667788 00000000"
                + "0badbad0 ffffffffffffffff 00000000"));
        peer.expect(hex("000e c142 a1b2c3d4 1122334455667788 00000000"));
        app.assertConnected();
    }

    @Test
    void immediateDataFollowsItsWriteAndLeavesTheReceiveBufferAlone() throws IOException {
        app.sends.write(1, app.memory, 0, 4, REMOTE, 8).withImmediate(0xcafe1234);
        app.sends.flush();
        peer.expect(hex("0012 c140 a1b2c3d4 1122334455667788 61626364 00000000"));
        peer.expect(hex("001a 4148 00000000 00000000 00000001 00000000"));
        // RFC 7306 does not say where in its 8 bytes a verb's 4 belong. The manual puts them first.
        peer.expect(hex("cafe1234 00000000 00000000"));
        assertThat(app.completions()).containsExactly(Completion.success(1, Opcode.WRITE_WITH_IMMEDIATE, 4));

        RemoteRegion local = app.share(200, 8, Access.REMOTE_WRITE).remote();
        app.receive(2, 100, 8);
        peer.send(Segment.write(local.key(), local.address(), ABCD));
        peer.send(hex("001a 4148 00000000 00000000 00000001 00000000 cafe1234 ffffffff 00000000"));
        assertThat(app.completions())
                .containsExactly(new Completion(2, Opcode.RECEIVE_WRITE_WITH_IMMEDIATE, Status.SUCCESS, 4, 0xcafe1234));
        app.expectAt(200, ABCD);
        app.assertMemory();
    }

    @Test
    void atomicsGoOutOnQueueOneAndAreAnsweredOnQueueThree() throws IOException {
        app.sends.fetchAndAdd(1, app.memory, 8, REMOTE, 8, 0x0102030405060708L);
        app.sends.compareAndSwap(2, app.memory, 16, REMOTE, 8, 0x0c0c, 0x0505);
        app.sends.flush();
        peer.expect(hex("0046 414a 00000000 00000001 00000001 00000000 00000000"));
        String first = hex(peer.read(4));
        peer.expect(hex("a1b2c3d4 1122334455667788 0102030405060708 0000000000000000"
                + "0000000000000000 ffffffffffffffff 00000000"));
        peer.expect(hex("0046 414a 00000000 00000001 00000002 00000000 00000002"));
        String second = hex(peer.read(4));
        peer.expect(hex("a1b2c3d4 1122334455667788 0000000000000505 ffffffffffffffff"
                + "0000000000000c0c ffffffffffffffff 00000000"));
        peer.send(hex("001e 414b 00000000 00000003 00000001 00000000" + first + "0a0b0c0d0e0f1011 00000000"));
        peer.send(hex("001e 414b 00000000 00000003 00000002 00000000" + second + "0000000000000c0c 00000000"));
        assertThat(app.completions())
                .containsExactly(
                        Completion.success(1, Opcode.FETCH_AND_ADD, 8),
                        Completion.success(2, Opcode.COMPARE_AND_SWAP, 8));
        assertThat(app.memory.segment().asSlice(8, 16).toArray(JAVA_LONG)).containsExactly(0x0a0b0c0d0e0f1011L, 0x0c0c);
    }

    @Test
    void anAtomicIsBigEndianOnTheWireAndNativeInMemory() throws IOException {
        RemoteRegion local = app.share(8, 8, Access.REMOTE_ATOMIC).remote();
        app.memory.segment().set(JAVA_LONG, 8, 0x01020304050607ffL);
        peer.send(hex("0046 414a 00000000 00000001 00000001 00000000 00000000 0000beef %08x %016x"
                        .formatted(local.key(), local.address())
                + "0000000000000001 0000000000000000 0000000000000000 ffffffffffffffff 00000000"));
        peer.expect(hex("001e 414b 00000000 00000003 00000001 00000000 0000beef 01020304050607ff 00000000"));
        assertThat(app.memory.segment().get(JAVA_LONG, 8)).isEqualTo(0x0102030405060800L);
    }

    @Test
    void aTerminateEchoesTheReadRequestThatItRefuses() throws IOException {
        String request = "002e 4141 00000000 00000001 00000001 00000000"
                + "a1b2c3d4 1122334455667788 00000003 0badbad0 0000000000001000";
        peer.send(hex(request + "00000000"));
        peer.expect(hex("0046 4147 00000000 00000002 00000001 00000000 0100e000" + request + "00000000"));
        peer.expectEnd();
    }

    @Test
    void aDisconnectIsAFinAfterTheLastMessageWithNoTerminate() throws IOException {
        app.send(1, 0, 4);
        bench.world.settle();
        app.queuePair.disconnect();
        assertThat(peer.next()).isEqualTo(Segment.send(1, ABCD));
        peer.expectEnd();
        assertThat(peer.stream.read(ByteBuffer.allocate(1))).isEqualTo(-1);
        app.assertEnded(Reason.DISCONNECTED);
    }
}
