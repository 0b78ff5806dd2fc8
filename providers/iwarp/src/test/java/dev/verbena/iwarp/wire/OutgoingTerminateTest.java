package dev.verbena.iwarp.wire;

import static dev.verbena.iwarp.wire.Bytes.hex;
import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.Access;
import dev.verbena.Grant;
import dev.verbena.Opcode;
import dev.verbena.Reason;
import dev.verbena.RemoteRegion;
import dev.verbena.Status;
import dev.verbena.iwarp.wire.Application.Completion;
import dev.verbena.iwarp.wire.Segment.Operands;
import dev.verbena.testkit.sim.SimulationOptions;
import java.io.IOException;
import java.util.Arrays;
import java.util.stream.Stream;
import org.junit.jupiter.api.DynamicTest;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestFactory;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/** A peer's mistake draws the right Terminate, moves no byte, and costs that connection only. */
@ParameterizedClass
@EnumSource(Streams.class)
class OutgoingTerminateTest {
    private final Streams streams;

    OutgoingTerminateTest(Streams streams) {
        this.streams = streams;
    }

    @TestFactory
    Stream<DynamicTest> eachFaultIsNamedAndContained() {
        return DynamicTest.stream(Fault.all(), Fault::name, fault -> {
            try (Scene scene = new Scene(streams.options(), streams == Streams.STAGED)) {
                Segment offender = fault.script().prepare(scene);
                // What follows a fault must be dropped (RFC 5041, 7.1), and must not cost the peer its Terminate.
                scene.peer.send(offender, Segment.write(scene.shared.key(), scene.shared.address(), hex("0badf00d")));
                scene.peer.nextTerminate().assertBlames(offender, fault.causes());
                scene.application.assertEnded(fault.reasons().toArray(Reason[]::new));
                assertThat(scene.application.completions()).noneMatch(done -> done.status() == Status.SUCCESS);
                scene.assertContained();
            } catch (AssertionError e) {
                throw new AssertionError(fault + " on " + streams + " streams: " + e.getMessage(), e);
            }
        });
    }

    @Test
    void aReceiveThatIsTooShortTakesTheBlameAndTheRestAreFlushed() throws IOException {
        try (Scene scene = new Scene(streams.options(), false)) {
            scene.application.receive(2, 3000, 1000);
            scene.peer.send(Segment.send(1, new byte[Scene.SPAN + 1]));
            assertThat(scene.application.completions())
                    .containsExactly(
                            Completion.failure(1, Opcode.RECEIVE, Status.LOCAL_LENGTH_ERROR),
                            Completion.failure(2, Opcode.RECEIVE, Status.FLUSHED));
        }
    }

    @ParameterizedTest
    @ValueSource(ints = {20, 23, 27})
    void aSendWithADamagedPayloadPadOrCrcIsNotDelivered(int damaged) throws IOException {
        try (Scene scene = new Scene(streams.options(), true)) {
            byte[] frame = scene.peer.framed(Segment.send(1, hex("616263")));
            frame[damaged] ^= 0x10;
            scene.peer.send(frame);
            scene.peer.nextTerminate().assertIsMpaError(2);
            scene.application.assertEnded(Reason.PROTOCOL_ERROR);
            assertThat(scene.application.completions())
                    .singleElement()
                    .matches(done -> done.status() != Status.SUCCESS);
            scene.excuseWhatThePeerMayWrite();
            scene.assertContained();
        }
    }

    @ParameterizedTest
    @ValueSource(ints = {Segment.READ_REQUEST, Segment.ATOMIC_REQUEST, Segment.SEND_INVALIDATE})
    void aRequestWithABadCrcIsNotCarriedOut(int opcode) throws IOException {
        try (Scene scene = new Scene(streams.options(), true)) {
            Grant grant = scene.application.share(3000, 8, Access.REMOTE_READ, Access.REMOTE_ATOMIC);
            RemoteRegion remote = grant.remote();
            Segment request = switch (opcode) {
                case Segment.READ_REQUEST -> Segment.readRequest(1, remote.key(), remote.address(), 8);
                case Segment.SEND_INVALIDATE -> Segment.sendInvalidating(1, remote.key(), Bytes.NONE);
                default ->
                    Segment.atomicRequest(1, Segment.FETCH_ADD, remote.key(), remote.address(), Operands.adding(1, 0));
            };
            scene.peer.send(request.framed(false));
            scene.peer.nextTerminate().assertIsMpaError(2);
            assertThat(grant.isValid()).isTrue();
            scene.assertContained();
        }
    }

    @ParameterizedTest
    @ValueSource(ints = {0, 1, 13, 14, 17})
    void aSegmentThatIsShorterThanItsHeaderIsRefused(int length) throws IOException {
        try (Scene scene = new Scene(streams.options(), false)) {
            Segment whole = Segment.send(1, Bytes.NONE);
            scene.peer.send(whole.resizedBy(length - whole.length()), whole);
            assertThat(scene.peer.nextTerminate().cause()).isIn("0/2/7", "0/2/255", "1/0/0", "2/0/3");
            scene.application.assertEnded(Reason.PROTOCOL_ERROR);
            scene.assertContained();
        }
    }

    @ParameterizedTest
    @ValueSource(ints = {64, 128, 256, 512})
    void anEmptyReadRequestIsRefusedEvenAtTheVeryEndOfABuffer(int kibibytes) throws IOException {
        try (Bench bench = new Bench(SimulationOptions.seeded(1).withBufferSize(1 << 20))) {
            Application app = bench.newApplication();
            ScriptedPeer peer = bench.connect(app, streams == Streams.STAGED, 16);
            RemoteRegion grant = app.share(0, 1024, Access.REMOTE_WRITE).remote();
            Segment offender = Segment.untagged(Segment.READ_REQUEST, 1, 1, Bytes.NONE);
            Segment[] burst = new Segment[kibibytes + 1];
            Arrays.fill(burst, Segment.write(grant.key(), grant.address(), new byte[1004]));
            burst[kibibytes - 1] = Segment.write(grant.key(), grant.address(), new byte[980]);
            burst[kibibytes] = offender;
            byte[] bytes = peer.framed(burst);
            assertThat(bytes.length).isEqualTo(kibibytes * 1024);
            // A device that has begun a frame reads as much as it can hold.
            peer.send(Arrays.copyOf(bytes, 2));
            peer.send(Arrays.copyOfRange(bytes, 2, bytes.length));
            peer.nextTerminate().assertBlames(offender, "0/2/7 0/2/255");
        }
    }

    @ParameterizedTest
    @ValueSource(ints = {Segment.IMMEDIATE, Segment.ATOMIC_REQUEST})
    void withoutTheExtensionsTheirOpcodesAreUnknown(int opcode) throws IOException {
        try (Bench bench = new Bench(streams.options(), "extensions=false")) {
            Application app = bench.newApplication();
            app.receive(1, 0, 8);
            ScriptedPeer peer = bench.connect(app);
            Segment offender = opcode == Segment.IMMEDIATE
                    ? Segment.untagged(opcode, 0, 1, new byte[8])
                    : Segment.untagged(opcode, 1, 1, new byte[52]);
            peer.send(offender);
            peer.nextTerminate().assertBlames(offender, "0/2/6");
        }
    }
}
