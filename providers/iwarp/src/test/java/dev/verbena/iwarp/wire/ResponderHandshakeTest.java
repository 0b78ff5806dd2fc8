package dev.verbena.iwarp.wire;

import static dev.verbena.iwarp.wire.Bench.DEFAULTS;
import static dev.verbena.iwarp.wire.Bytes.hex;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatExceptionOfType;

import dev.verbena.ConnectRequest;
import dev.verbena.Opcode;
import dev.verbena.PeerInfo;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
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

/** The device listens (RFC 5044, 7.1; RFC 6581). */
@ParameterizedClass
@EnumSource(names = {"GATHERING", "BYTE_BY_BYTE"})
class ResponderHandshakeTest {
    private final Streams streams;

    @AutoClose
    private final Bench bench;

    private final Application app;

    ResponderHandshakeTest(Streams streams) throws IOException {
        this.streams = streams;
        bench = new Bench(streams.options());
        app = bench.newApplication();
    }

    @ParameterizedTest
    @CsvSource({
        "revision 1,                        0001 0002 6869,           0001 0002 6f6b",
        "revision 1 with reserved bits,     1f01 0002 6869,           0001 0002 6f6b",
        "revision 2 but not enhanced,       0002 0002 6869,           0002 0002 6f6b",
        "enhanced as siw sends it,          1002 0006 0010 0010 6869, 1002 0006 0010 0010 6f6b",
        "enhanced with reserved bits,       1f02 0006 0010 0010 6869, 1002 0006 0010 0010 6f6b",
        "RTR flags without peer-to-peer,    1002 0006 4010 c010 6869, 1002 0006 0010 0010 6f6b"
    })
    void theReplyHasTheFormOfTheRequest(String form, String request, String reply) throws IOException {
        ScriptedPeer peer = bench.accepted(app, request, DEFAULTS.withPrivateData(hex("6f6b")));
        peer.expect(Mpa.reply(reply));
        peer.expectSilence();
        app.assertConnected();
        assertThat(app.queuePair.peer().orElseThrow().privateData()).as(form).isEqualTo(hex("6869"));
        assertThat(app.queuePair.peer().orElseThrow().address()).isEqualTo(peer.stream.localAddress());
    }

    @ParameterizedTest
    @CsvSource({"false, 0001, false", "false, 4001, true", "true, 0001, true", "true, 4001, true"})
    void theCrcIsUsedIfEitherSideAsks(boolean wanted, String flags, boolean used) throws IOException {
        try (Bench own = new Bench(streams.options(), "crc=" + wanted)) {
            Application application = own.newApplication();
            application.receive(1, 0, 8);
            ScriptedPeer peer = own.accepted(application, flags + "0000", DEFAULTS);
            peer.expect(Mpa.reply(used ? "4001 0000" : "0001 0000"));
            peer.useCrc(used);
            peer.send(Segment.send(1, hex("01")));
            application.send(2, 0, 1);
            assertThat(peer.next()).isEqualTo(Segment.send(1, hex("01")));
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"8001 0000", "9002 0004 0010 0010"})
    void aRequestForMarkersIsRejectedWithoutAskingTheApplication(String request) throws IOException {
        ScriptedPeer peer = bench.call(Mpa.request(request));
        Mpa reply = peer.nextFrame(Mpa.REPLY_KEY);
        assertThat(reply.has(Mpa.REJECT)).isTrue();
        assertThat(reply.has(Mpa.MARKERS)).isFalse();
        assertThat(reply.has(Mpa.ENHANCED)).isEqualTo(request.startsWith("9"));
        peer.expectEnd();
        assertNoRequest();
    }

    @ParameterizedTest
    @CsvSource({
        "a reply's key,             4d504120494420526570204672616d65 0001 0000",
        "a key in the wrong case,   4d504120494420526571206672616d65 0001 0000",
        "HTTP,                      474554202f20485454502f312e310d0a 486f 7374",
        "513 bytes of private data, 4d504120494420526571204672616d65 0001 0201",
        "65535 of them,             4d504120494420526571204672616d65 0001 ffff",
        "revision 9,                4d504120494420526571204672616d65 0009 0000",
        "no room for IRD and ORD,   4d504120494420526571204672616d65 1002 0003 001000"
    })
    void aMalformedRequestEndsTheConnectionAtOnce(String fault, String request) throws IOException {
        ScriptedPeer peer = bench.call(hex(request));
        assertThat(peer.hasMore()).as(fault).isTrue();
        peer.expectEnd();
        assertNoRequest();
        bench.connect(app);
    }

    @Test
    void allThePrivateDataThatTheRfcAllowsArrives() throws IOException {
        byte[] data = Bytes.noise(512, 1);
        bench.call(Mpa.request("0001 0200" + hex(data)));
        assertThat(bench.nextRequest().peer().privateData()).isEqualTo(data);
    }

    @ParameterizedTest
    @CsvSource({"0001 0000, 2001, 6e6f", "1002 0004 0010 0010, 3002, [0-9a-f]{8}6e6f"})
    void aRejectionCarriesItsReasonAndThenCloses(String request, String flags, String privateData) throws IOException {
        ScriptedPeer peer = bench.call(Mpa.request(request));
        peer.expectSilence();
        bench.nextRequest().reject("no");
        Mpa reply = peer.nextFrame(Mpa.REPLY_KEY);
        assertThat(reply.flags()).isEqualTo(Integer.parseInt(flags, 16));
        assertThat(reply.privateData()).matches(privateData);
        peer.expectEnd();
    }

    @ParameterizedTest
    @CsvSource({"4, 8, 8, 16, 4", "64, 8, 8, 16, 16", "0, 8, 8, 16, 0", "16382, 16382, 128, 128, 128"})
    void theResponderSendsNoMoreReadsThanTheInitiatorServes(int ird, int ord, int inbound, int outbound, int agreed)
            throws IOException {
        ScriptedPeer peer = bench.accepted(
                app, "1002 0004 %04x %04x".formatted(ird, ord), DEFAULTS.withReadDepths(inbound, outbound));
        Mpa reply = peer.nextFrame(Mpa.REPLY_KEY);
        assertThat(reply.ird()).isEqualTo(inbound);
        assertThat(reply.ord()).isEqualTo(agreed);
        PeerInfo info = app.queuePair.peer().orElseThrow();
        assertThat(info.inboundReads()).isEqualTo(inbound);
        assertThat(info.outboundReads()).isEqualTo(agreed);
    }

    @Test
    void theApplicationSeesTheDepthsThatAreOffered() throws IOException {
        bench.call(Mpa.request("1002 0004 0004 0008"));
        PeerInfo offer = bench.nextRequest().peer();
        assertThat(offer.inboundReads()).isEqualTo(8);
        assertThat(offer.outboundReads()).isEqualTo(4);
    }

    @ParameterizedTest
    @CsvSource({"3fff 0008, 0008 3fff", "0004 3fff, 3fff 0004", "3fff 3fff, 3fff 3fff"})
    void aDepthThatIsNotToBeNegotiatedIsMirroredAndLeftAlone(String request, String reply) throws IOException {
        ScriptedPeer peer = bench.accepted(app, "1002 0004" + request, DEFAULTS.withReadDepths(8, 4));
        peer.expect(Mpa.reply("1002 0004" + reply));
        PeerInfo info = app.queuePair.peer().orElseThrow();
        assertThat(info.inboundReads()).isEqualTo(8);
        assertThat(info.outboundReads()).isEqualTo(4);
    }

    @ParameterizedTest
    @ValueSource(strings = {"0001 0000", "1002 0004 0010 0010"})
    void noFpduGoesOutBeforeTheFirstHasComeInWhole(String request) throws IOException {
        app.receive(1, 100, 8);
        ScriptedPeer peer = bench.accepted(app, request, DEFAULTS);
        peer.nextFrame(Mpa.REPLY_KEY);
        app.send(2, 0, 4);
        bench.world.runFor(Duration.ofMillis(400));
        peer.send(hex("0012 4143 00000000 00000000 00000001 00000000 000000"));
        peer.expectSilence();
        peer.send(hex("00"));
        assertThat(peer.next()).isEqualTo(Segment.send(1, app.bytes(0, 4)));
        assertThat(app.completions()).contains(Completion.success(1, Opcode.RECEIVE, 0));
    }

    @Test
    void aServerThatSpeaksFirstIsHeardOnceTheWaitForTheFirstFpduIsOver() throws IOException {
        ScriptedPeer peer = bench.accepted(app, "1002 0004 0010 0010", DEFAULTS);
        peer.nextFrame(Mpa.REPLY_KEY);
        app.send(1, 0, 4);
        assertThat(bench.world.runUntil(peer.stream::isReadable, Duration.ofSeconds(5)))
                .isTrue();
        assertThat(bench.world.elapsed()).hasMillis(500);
        assertThat(peer.next()).isEqualTo(Segment.send(1, app.bytes(0, 4)));
    }

    @Test
    void aRequestWhosePeerHasGoneCannotBeAccepted() throws IOException {
        ScriptedPeer peer = bench.call(Mpa.request("0001 0000"));
        ConnectRequest request = bench.nextRequest();
        peer.stream.close();
        bench.world.settle();
        assertThat(request.isPending()).isFalse();
        assertThatExceptionOfType(RdmaException.class).isThrownBy(() -> request.accept(app.queuePair, DEFAULTS));
        assertThat(bench.world.elapsed()).isZero();
    }

    private void assertNoRequest() {
        assertThatExceptionOfType(RdmaException.class)
                .isThrownBy(bench::nextRequest)
                .matches(e -> e.reason() == Reason.TIMED_OUT);
    }
}
