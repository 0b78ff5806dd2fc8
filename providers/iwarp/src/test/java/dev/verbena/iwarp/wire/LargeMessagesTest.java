package dev.verbena.iwarp.wire;

import static dev.verbena.iwarp.wire.Bench.DEFAULTS;
import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.Access;
import dev.verbena.Grant;
import dev.verbena.Opcode;
import dev.verbena.Reason;
import dev.verbena.RemoteRegion;
import dev.verbena.iwarp.wire.Application.Completion;
import dev.verbena.testkit.sim.SimulationOptions;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.util.Arrays;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Messages of many segments, on a stream so narrow that the device is caught half-way through them. */
@ParameterizedClass(name = "gathers={0}, crc={1}")
@CsvSource({"true, false", "true, true", "false, false", "false, true"})
class LargeMessagesTest {
    private static final int START = 4096;
    private static final int LENGTH = 600_001;

    @AutoClose
    private final Bench bench;

    private final Application app;
    private final ScriptedPeer peer;

    LargeMessagesTest(boolean gathers, boolean crc) throws IOException {
        bench = new Bench(SimulationOptions.seeded(1).withBufferSize(10_000).withGathering(gathers));
        app = bench.newApplication(bench.device, LENGTH + 2 * START);
        peer = bench.connect(app, crc, 2);
    }

    @Test
    void sendsWritesAndResponsesAreCutIntoLegalSegments() throws IOException {
        byte[] data = app.bytes(START, LENGTH);
        app.sends.send(1, app.memory, START, 100_000).and(app.memory, START + 100_000, LENGTH - 100_000);
        app.sends.write(2, app.memory, START, LENGTH, new RemoteRegion(0xffff_fff0L, LENGTH, 0x7171), 0);
        app.sends.flush();
        assertThat(peer.nextMessage(Segment.SEND, 0)).isEqualTo(data);
        assertThat(peer.nextMessage(Segment.WRITE, 0xffff_fff0L)).isEqualTo(data);
        peer.send(readAll(1, app.share(START, LENGTH, Access.REMOTE_READ)));
        assertThat(peer.nextMessage(Segment.READ_RESPONSE, 0x1000)).isEqualTo(data);
    }

    @Test
    void aSegmentAsLongAsItsLengthFieldAllowsIsTaken() throws IOException {
        byte[] data = Bytes.noise(65535 - 18, 1);
        app.receive(1, START, data.length);
        peer.send(Segment.send(1, data));
        assertThat(app.completions()).containsExactly(Completion.success(1, Opcode.RECEIVE, data.length));
        app.expectAt(START, data);
        app.assertMemory();
    }

    @ParameterizedTest
    @ValueSource(ints = {10, 16, 30_000, 60_020, 90_000})
    void noByteLandsOnceAGrantIsRevokedInMidWrite(int sentBefore) throws IOException {
        Grant grant = app.share(START, LENGTH, Access.REMOTE_WRITE);
        RemoteRegion remote = grant.remote();
        byte[] stream = peer.framed(
                Segment.write(remote.key(), remote.address(), Bytes.noise(60_000, 1))
                        .notLast(),
                Segment.write(remote.key(), remote.address() + 60_000, Bytes.noise(60_000, 2)));
        peer.send(Arrays.copyOf(stream, sentBefore));
        grant.close();
        app.excuse(START, sentBefore);
        peer.send(Arrays.copyOfRange(stream, sentBefore, stream.length));
        assertThat(peer.nextTerminate().cause()).isEqualTo("1/1/0");
        app.assertEnded(Reason.ACCESS_VIOLATION);
        app.assertMemory();
    }

    @ParameterizedTest
    @ValueSource(ints = {0, 2})
    void noByteIsReadOnceAGrantIsRevokedInMidResponse(int segmentsBefore) throws IOException {
        Grant grant = app.share(START, LENGTH, Access.REMOTE_READ);
        RemoteRegion remote = grant.remote();
        byte[] granted = app.bytes(START, LENGTH);
        ByteArrayOutputStream answered = new ByteArrayOutputStream();
        peer.send(readAll(1, grant));
        for (int i = 0; i < segmentsBefore; i++) {
            answered.writeBytes(peer.next().payload());
        }
        bench.world.settle();
        grant.close();
        app.put(START, Bytes.noise(LENGTH, 1));
        Terminate terminate = terminateAfterResponses(answered);
        int sent = answered.size();
        assertThat(answered.toByteArray()).isEqualTo(Arrays.copyOf(granted, sent));
        // The echoed request says how far the Read had come (RFC 5040, 4.8).
        byte[] rest = Bytes.hex("00005151 %016x %08x %08x %016x"
                .formatted(0x1000 + sent, LENGTH - sent, remote.key(), remote.address() + sent));
        terminate.assertBlames(Segment.untagged(Segment.READ_REQUEST, 1, 1, rest), "0/1/0");
        app.assertEnded(Reason.ACCESS_VIOLATION);
    }

    @Test
    void aReadWhoseGrantIsRevokedWhileItQueuesGetsATerminate() throws IOException {
        Grant second = app.share(0, 8, Access.REMOTE_READ);
        peer.send(readAll(1, app.share(START, LENGTH, Access.REMOTE_READ)), readAll(2, second));
        second.close();
        assertThat(terminateAfterResponses().cause()).isEqualTo("0/1/0");
        app.assertEnded(Reason.ACCESS_VIOLATION);
    }

    @Test
    void aTerminateWaitsForTheEndOfTheFpduThatIsGoingOut() throws IOException {
        peer.send(readAll(1, app.share(START, LENGTH, Access.REMOTE_READ)));
        Segment offender = Segment.send(1, Bytes.NONE);
        peer.send(offender);
        app.assertEnded(Reason.RECEIVER_NOT_READY);
        terminateAfterResponses().assertBlames(offender, "1/2/2");
    }

    @Test
    void aFlushedSendIsNotReadAgain() throws IOException {
        app.send(1, START, LENGTH);
        bench.world.settle();
        app.queuePair.disconnect();
        assertThat(app.completions()).hasSize(1);
        app.put(START, secret());
        assertThat(Bytes.hex(peer.drain()).contains("5e".repeat(8)))
                .as("a secret went out")
                .isFalse();
    }

    @Test
    void aResponseThatOutlivesItsQueuePairLandsNowhere() throws IOException {
        app.sends.read(1, app.memory, START, 60_000, new RemoteRegion(0, 60_000, 0x7171), 0);
        app.sends.flush();
        byte[] response = peer.framed(peer.next().response(0, Bytes.noise(60_000, 1)));
        peer.send(Arrays.copyOf(response, 30_000));
        app.queuePair.close();
        app.excuse(START, 30_000);
        peer.offer(Arrays.copyOfRange(response, 30_000, response.length));
        app.assertMemory();
    }

    @Test
    void oneReadMoreThanTheDepthGetsATerminate() throws IOException {
        Grant grant = app.share(START, LENGTH, Access.REMOTE_READ);
        peer.send(readAll(1, grant), readAll(2, grant));
        app.assertConnected();
        peer.send(readAll(3, grant));
        terminateAfterResponses().assertBlames(readAll(3, grant), "1/2/2 0/2/7");
        app.assertEnded(Reason.PROTOCOL_ERROR);
    }

    @Test
    void aPeerThatRoundsTheDepthUpToAPowerOfTwoIsServed() throws IOException {
        Application server = bench.newApplication(bench.device, LENGTH);
        Grant grant = server.share(0, LENGTH, Access.REMOTE_READ);
        ScriptedPeer siw = bench.accepted(server, "1002 0004 0003 0003", DEFAULTS.withReadDepths(3, 3));
        int advertised = siw.nextFrame(Mpa.REPLY_KEY).ird();
        for (int msn = 1; msn <= Integer.highestOneBit(2 * advertised - 1); msn++) {
            siw.send(readAll(msn, grant));
        }
        server.assertConnected();
    }

    private Terminate terminateAfterResponses() throws IOException {
        return terminateAfterResponses(new ByteArrayOutputStream());
    }

    private Terminate terminateAfterResponses(ByteArrayOutputStream answered) throws IOException {
        Segment segment = peer.next();
        while (segment.opcode() == Segment.READ_RESPONSE) {
            answered.writeBytes(segment.payload());
            segment = peer.next();
        }
        peer.expectEnd();
        return Terminate.parse(segment);
    }

    private static Segment readAll(int msn, Grant grant) {
        RemoteRegion remote = grant.remote();
        return Segment.readRequest(msn, remote.key(), remote.address(), (int) remote.length());
    }

    private static byte[] secret() {
        byte[] secret = new byte[LENGTH];
        Arrays.fill(secret, (byte) 0x5e);
        return secret;
    }
}
