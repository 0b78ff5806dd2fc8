package dev.verbena.iwarp.wire;

import static dev.verbena.iwarp.wire.Bench.DEFAULTS;
import static dev.verbena.iwarp.wire.Bytes.hex;
import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.Opcode;
import dev.verbena.Reason;
import dev.verbena.iwarp.wire.Application.Completion;
import java.io.IOException;
import java.time.Duration;
import java.util.Locale;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;

/** Peer-to-peer mode: the ready-to-receive message that was agreed is the one that is used (RFC 6581, 9.2). */
@ParameterizedClass
@EnumSource(names = {"GATHERING", "BYTE_BY_BYTE"})
class PeerToPeerTest {
    private static final int PEER_TO_PEER = 0x8000_0000;

    private final Streams streams;

    @AutoClose
    private Bench bench;

    private Application app;

    PeerToPeerTest(Streams streams) {
        this.streams = streams;
    }

    @ParameterizedTest
    @EnumSource
    void aResponderWaitsForTheAgreedMessageAndHidesIt(Ready ready) throws IOException {
        open("send,write,read");
        ScriptedPeer peer = bench.accepted(app, frame(ready.flag), DEFAULTS);
        peer.expect(Mpa.reply(frame(ready.flag)));
        bench.world.runFor(Duration.ofSeconds(5));
        assertThat(app.queuePair.peer()).isEmpty();
        peer.expectSilence();
        peer.send(ready.message());
        if (ready == Ready.READ) {
            assertThat(peer.next()).isEqualTo(ready.message().response(0, Bytes.NONE));
        }
        app.assertConnected();
        assertThat(app.completions()).isEmpty();

        app.send(2, 0, 4);
        assertThat(peer.next()).isEqualTo(Segment.send(1, app.bytes(0, 4)));
        peer.send(Segment.send(ready == Ready.SEND ? 2 : 1, hex("01")));
        peer.send(Segment.readRequest(ready == Ready.READ ? 2 : 1, 0, 0, 0));
        assertThat(peer.next().opcode()).isEqualTo(Segment.READ_RESPONSE);
        assertThat(app.completions())
                .containsExactly(Completion.success(2, Opcode.SEND, 4), Completion.success(1, Opcode.RECEIVE, 1));
    }

    @ParameterizedTest
    @EnumSource
    void anInitiatorSendsTheAgreedMessageFirstAndHidesIt(Ready ready) throws IOException {
        open("send,write,read");
        ScriptedPeer peer = bench.calledBy(app, DEFAULTS);
        peer.expect(Mpa.request("1002 0004 c010 c010"));
        peer.send(Mpa.reply(frame(ready.flag)));
        Segment first = peer.next();
        assertThat(first.header()).isEqualTo(ready.ours().header());
        assertThat(first.length()).isEqualTo(ready.message().length());
        if (ready == Ready.READ) {
            assertThat(first.fields().getInt(12)).as("the size of the Read").isZero();
            peer.send(first.response(0, Bytes.NONE));
        }
        app.assertConnected();
        assertThat(app.completions()).isEmpty();

        app.sends.send(2, app.memory, 0, 4);
        app.sends.read(3, app.memory, 200, 1, Scene.PEERS_REGION, 0);
        app.sends.flush();
        assertThat(peer.next()).isEqualTo(Segment.send(ready == Ready.SEND ? 2 : 1, app.bytes(0, 4)));
        Segment read = peer.next();
        assertThat(read.msn()).isEqualTo(ready == Ready.READ ? 2 : 1);
        peer.send(read.response(0, hex("01")));
        assertThat(app.completions())
                .containsExactly(Completion.success(2, Opcode.SEND, 4), Completion.success(3, Opcode.READ, 1));
    }

    @ParameterizedTest
    @CsvSource({"'send,write,read', WRITE", "'send,read', READ", "send, SEND"})
    void aResponderPrefersWriteToReadToSend(String supported, Ready chosen) throws IOException {
        open(supported);
        bench.accepted(app, "1002 0004 c010 c010", DEFAULTS).expect(Mpa.reply(frame(chosen.flag)));
    }

    @ParameterizedTest
    @EnumSource
    void anInitiatorOffersAndUsesOnlyWhatItSupports(Ready ready) throws IOException {
        open(ready.name().toLowerCase(Locale.ROOT));
        ScriptedPeer peer = bench.calledBy(app, DEFAULTS);
        peer.expect(Mpa.request(frame(ready.flag)));
        peer.send(Mpa.reply("1002 0004 c010 c010"));
        assertThat(peer.next().header()).isEqualTo(ready.ours().header());
    }

    @ParameterizedTest
    @CsvSource({"write, 00004000", "read, 40000000", "send, 00008000", "'send,write,read', 00000000"})
    void anInitiatorWithNoMatchSendsATerminate(String supported, String offered) throws IOException {
        open(supported);
        ScriptedPeer peer = bench.calledBy(app, DEFAULTS);
        peer.nextFrame(Mpa.REQUEST_KEY);
        peer.send(Mpa.reply(frame(Integer.parseInt(offered, 16))));
        peer.nextTerminate().assertIsMpaError(7);
        app.assertEnded(Reason.PROTOCOL_ERROR);
        assertThat(app.queuePair.peer()).isEmpty();
    }

    @ParameterizedTest
    @CsvSource({"WRITE, SEND", "READ, WRITE", "SEND, READ"})
    void anotherMessageThanTheAgreedOneGetsATerminate(Ready agreed, Ready sent) throws IOException {
        open("send,write,read");
        ScriptedPeer peer = bench.accepted(app, frame(agreed.flag), DEFAULTS);
        peer.nextFrame(Mpa.REPLY_KEY);
        peer.send(sent.message());
        peer.nextTerminate().assertIsMpaError(7);
        assertThat(app.queuePair.peer()).isEmpty();
    }

    @Test
    void aResponderWithNoMatchNamesItsOwnAndIsTerminated() throws IOException {
        open("read");
        ScriptedPeer peer = bench.accepted(app, frame(Ready.SEND.flag), DEFAULTS);
        peer.expect(Mpa.reply(frame(Ready.READ.flag)));
        peer.send(Segment.terminate(hex("2007 0000")));
        peer.expectEnd();
        app.assertEnded(Reason.PROTOCOL_ERROR);
        assertThat(app.queuePair.peer()).isEmpty();
    }

    @Test
    void aResponderThatWouldNotAskForTheModeStillAgreesToIt() throws IOException {
        open("none");
        Mpa reply = bench.accepted(app, "1002 0004 c010 c010", DEFAULTS).nextFrame(Mpa.REPLY_KEY);
        assertThat(reply.controlFlags() & PEER_TO_PEER).isEqualTo(PEER_TO_PEER);
        assertThat(reply.controlFlags() & ~PEER_TO_PEER).isNotZero();
    }

    @Test
    void aReadIsServedAsTheSignalEvenIfNeitherSideWantsReads() throws IOException {
        open("send,write,read");
        ScriptedPeer peer = bench.accepted(app, "1002 0004 8000 4000", DEFAULTS.withReadDepths(0, 0));
        assertThat(peer.nextFrame(Mpa.REPLY_KEY).controlFlags()).isEqualTo(PEER_TO_PEER | Ready.READ.flag);
        peer.send(Ready.READ.message());
        assertThat(peer.next().opcode()).isEqualTo(Segment.READ_RESPONSE);
        app.assertConnected();
    }

    @Test
    void theSignallingReadCountsAgainstTheReadDepth() throws IOException {
        open("read");
        ScriptedPeer peer = bench.calledBy(app, DEFAULTS);
        peer.nextFrame(Mpa.REQUEST_KEY);
        peer.send(Mpa.reply("1002 0004 8001 4001"));
        Segment signal = peer.next();
        app.sends.read(2, app.memory, 200, 1, Scene.PEERS_REGION, 0);
        app.sends.flush();
        peer.expectSilence();
        peer.send(signal.response(0, Bytes.NONE));
        assertThat(peer.next().msn()).isEqualTo(2);
    }

    private void open(String supported) throws IOException {
        bench = new Bench(streams.options(), "rtr=" + supported);
        app = bench.newApplication();
        app.receive(1, 100, 8);
    }

    private static String frame(int readyFlags) {
        return "1002 0004 %08x".formatted(PEER_TO_PEER | readyFlags | 0x0010_0010);
    }

    enum Ready {
        SEND(0x4000_0000),
        WRITE(0x0000_8000),
        READ(0x0000_4000);

        final int flag;

        Ready(int flag) {
            this.flag = flag;
        }

        Segment message() {
            return switch (this) {
                case SEND -> Segment.send(1, Bytes.NONE);
                case WRITE -> Segment.write(1, 0, Bytes.NONE);
                case READ -> Segment.readRequest(1, 1, 0, 0);
            };
        }

        /** Verbena's Write also offers large FPDUs. */
        Segment ours() {
            return this == WRITE ? Segment.write(1, 0x5652424E_0000_0001L, Bytes.NONE) : message();
        }
    }

    @Test
    void anInitiatorThatOffersAReadAsksForRoomForIt() throws IOException {
        open("read");
        bench.calledBy(app, DEFAULTS.withReadDepths(16, 0)).expect(Mpa.request("1002 0004 8010 4001"));
    }
}
