package dev.verbena.iwarp.wire;

import static dev.verbena.iwarp.wire.Bench.DEFAULTS;
import static dev.verbena.iwarp.wire.Bytes.hex;
import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.ConnectParameters;
import dev.verbena.Failure;
import dev.verbena.Opcode;
import dev.verbena.PeerInfo;
import dev.verbena.Reason;
import dev.verbena.Status;
import dev.verbena.iwarp.wire.Application.Completion;
import java.io.IOException;
import java.time.Duration;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/** The device connects (RFC 5044, 7.1; RFC 6581). */
@ParameterizedClass
@EnumSource(names = {"GATHERING", "BYTE_BY_BYTE"})
class InitiatorHandshakeTest {
    private final Streams streams;

    @AutoClose
    private Bench bench;

    private Application app;
    private ScriptedPeer peer;

    InitiatorHandshakeTest(Streams streams) {
        this.streams = streams;
    }

    @ParameterizedTest
    @CsvSource({
        "mpaRevision=2, 1002 0006 c008 c004 6869, 1002 0006 8004 8008 6f6b",
        "rtr=none,      1002 0006 0008 0004 6869, 1002 0006 0004 0008 6f6b",
        "crc=true,      5002 0006 c008 c004 6869, 5002 0006 8004 8008 6f6b",
        "mpaRevision=1, 0001 0002 6869,           0001 0002 6f6b"
    })
    void theRequestFollowsTheSettingsAndNothingFollowsIt(String setting, String request, String reply)
            throws IOException {
        start(DEFAULTS.withPrivateData(hex("6869")).withReadDepths(8, 4), setting);
        peer.expect(Mpa.request(request));
        bench.world.runFor(Duration.ofSeconds(5));
        peer.expectSilence();
        peer.send(Mpa.reply(reply));
        app.assertConnected();
        assertThat(app.queuePair.peer().orElseThrow().privateData()).isEqualTo(hex("6f6b"));
    }

    @ParameterizedTest
    @CsvSource({"false, 0001, false", "false, 4001, true", "true, 0001, true", "true, 4001, true"})
    void theCrcIsUsedIfEitherSideAsks(boolean wanted, String flags, boolean used) throws IOException {
        answer(Mpa.reply(flags + "0000"), "mpaRevision=1", "crc=" + wanted);
        peer.useCrc(used);
        app.send(1, 0, 5);
        assertThat(peer.next()).isEqualTo(Segment.send(1, app.bytes(0, 5)));
    }

    @Test
    void aReplyThatAsksForMarkersFailsTheConnectionBeforeAnyFpdu() throws IOException {
        answer(Mpa.reply("9002 0004 8010 8010"));
        assertThat(app.assertEnded(Reason.PROTOCOL_ERROR).message()).containsIgnoringCase("marker");
        peer.expectEnd();
    }

    @ParameterizedTest
    @CsvSource({
        "a request's key,           4d504120494420526571204672616d65 1002 0004 8010 8010",
        "SSH,                       5353482d322e302d4f70656e5353485f 392e 360a",
        "revision 9,                4d504120494420526570204672616d65 1009 0004 8010 8010",
        "513 bytes of private data, 4d504120494420526570204672616d65 1002 0201",
        "no room for IRD and ORD,   4d504120494420526570204672616d65 1002 0002 8010"
    })
    void aMalformedReplyFailsTheConnectionAtOnce(String fault, String reply) throws IOException {
        answer(hex(reply));
        assertThat(app.assertEnded(Reason.PROTOCOL_ERROR).message()).as(fault).doesNotContainPattern("\\p{Cntrl}");
        peer.expectEnd();
        assertThat(app.completions()).containsExactly(Completion.failure(1, Opcode.RECEIVE, Status.FLUSHED));
    }

    @ParameterizedTest
    @ValueSource(strings = {"2001 0002 6e6f", "3002 0006 0000 0000 6e6f", "b002 0006 0000 0000 6e6f"})
    void aRejectionBringsItsPrivateData(String reply) throws IOException {
        answer(Mpa.reply(reply));
        Failure failure = app.assertEnded(Reason.REJECTED);
        assertThat(failure.privateData()).isEqualTo(hex("6e6f"));
        peer.expectEnd();
    }

    @ParameterizedTest
    @CsvSource({"0002 0008, 8, 2", "0040 0008, 8, 4", "0000 0008, 8, 0", "3fff 3fff, 8, 4"})
    void theInitiatorSendsNoMoreReadsThanTheResponderServes(String depths, int inbound, int outbound)
            throws IOException {
        start(DEFAULTS.withReadDepths(8, 4), "rtr=none");
        peer.nextFrame(Mpa.REQUEST_KEY);
        peer.send(Mpa.reply("1002 0004" + depths));
        PeerInfo info = app.queuePair.peer().orElseThrow();
        assertThat(info.inboundReads()).isEqualTo(inbound);
        assertThat(info.outboundReads()).isEqualTo(outbound);
    }

    @Test
    void aResponderThatWouldSendMoreReadsThanAnyCanServeGetsATerminate() throws IOException {
        answer(Mpa.reply("1002 0004 0010 0081"), "rtr=none");
        peer.nextTerminate().assertIsMpaError(6);
        app.assertEnded(Reason.PROTOCOL_ERROR);
    }

    @Test
    void anFpduThatIsQueuedBehindTheReplyIsKept() throws IOException {
        answer(
                Bytes.concat(
                        Mpa.reply("1002 0005 0010 0010 2a"),
                        Segment.send(1, hex("6869")).framed(false)),
                "rtr=none");
        assertThat(app.completions()).containsExactly(Completion.success(1, Opcode.RECEIVE, 2));
        assertThat(app.queuePair.peer().orElseThrow().privateData()).isEqualTo(hex("2a"));
        app.expectAt(100, hex("6869"));
        app.assertMemory();
    }

    @Test
    void aResponderThatClosesInsteadOfReplyingFailsTheConnectionAtOnce() throws IOException {
        answer(Mpa.reply("1002"));
        peer.stream.close();
        bench.world.settle();
        app.assertEnded(Reason.CONNECTION_LOST, Reason.REFUSED, Reason.REJECTED, Reason.PROTOCOL_ERROR);
    }

    @Test
    void aResponderThatSaysNothingIsPromptedWithAFewEmptyWrites() throws IOException {
        answer(Mpa.reply("1002 0004 0010 0010"), "rtr=none");
        bench.world.runFor(Duration.ofMillis(99));
        peer.expectSilence();
        bench.world.runFor(Duration.ofHours(1));
        assertThat(hex(peer.drain())).matches("(000ec140000000015652424e0000000100000000){1,10}");
        app.assertConnected();
    }

    @Test
    void aResponderThatHasSpokenIsNotPrompted() throws IOException {
        answer(Mpa.reply("1002 0004 0010 0010"), "rtr=none");
        peer.send(Segment.send(1, Bytes.NONE));
        bench.world.runFor(Duration.ofHours(1));
        peer.expectSilence();
    }

    private void start(ConnectParameters parameters, String... settings) throws IOException {
        bench = new Bench(streams.options(), settings);
        app = bench.newApplication();
        app.receive(1, 100, 8);
        peer = bench.calledBy(app, parameters);
    }

    private void answer(byte[] reply, String... settings) throws IOException {
        start(DEFAULTS, settings);
        peer.nextFrame(Mpa.REQUEST_KEY);
        peer.send(reply);
    }
}
