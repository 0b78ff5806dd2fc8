package dev.verbena.iwarp.wire;

import static dev.verbena.iwarp.wire.Bench.DEFAULTS;
import static dev.verbena.iwarp.wire.Bytes.hex;
import static org.assertj.core.api.Assertions.assertThat;

import com.code_intelligence.jazzer.junit.FuzzTest;
import dev.verbena.Failure;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.RemoteRegion;
import dev.verbena.testkit.sim.SimulationOptions;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.params.provider.MethodSource;

/**
 * Any bytes at all, given to a whole device. A build runs the seeds and the saved findings; {@code scripts/fuzz} searches.
 * The first byte of an input chooses the kind of stream.
 */
class ParsersFuzzTest {
    private static final int STAGED = 1;
    private static final int RAGGED = 2;
    private static final int CRC = 4;

    @MethodSource("mpaSeeds")
    @FuzzTest
    void mpaFrame(byte[] input) throws IOException {
        try (Bench bench = new Bench(options(input))) {
            Application initiator = bench.newApplication();
            Application responder = bench.newApplication();
            ScriptedPeer called = bench.calledBy(initiator, DEFAULTS);
            ScriptedPeer caller = bench.call(Bytes.NONE);
            called.offer(body(input));
            caller.offer(body(input));
            try {
                bench.nextRequest().startAccept(responder.queuePair, DEFAULTS);
            } catch (RdmaException e) {
                assertThat(e.reason()).isEqualTo(Reason.TIMED_OUT);
            }
            called.hangUp();
            caller.hangUp();
            bench.world.runFor(Duration.ofMinutes(1));
            assertPlainText(initiator.queuePair.failure().orElseThrow());
            assertThat(bench.world.openSockets()).as("the listener alone").isOne();
            initiator.assertMemory();
            responder.assertMemory();
        }
    }

    static Stream<byte[]> mpaSeeds() {
        return Stream.of(
                        "0001 0000",
                        "4001 0002 6869",
                        "8001 0000",
                        "3002 0006 0000 0000 6e6f",
                        "1002 0004 3fff 3fff",
                        "1002 0004 c010 c010"
                                + hex(Segment.write(1, 0, Bytes.NONE).framed(false)))
                .flatMap(rest -> Stream.of(input(0, Mpa.request(rest)), input(RAGGED, Mpa.reply(rest))));
    }

    @MethodSource("fpduSeeds")
    @FuzzTest
    void fpduStream(byte[] input) throws IOException {
        try (Scene scene = new Scene(options(input), has(input, CRC))) {
            scene.validTraffic();
            scene.survive(body(input));
        }
    }

    /** These hold true keys, since every scene draws the same. */
    static List<byte[]> fpduSeeds() throws IOException {
        List<byte[]> seeds = new ArrayList<>();
        for (int kind = 0; kind < 2 * CRC; kind++) {
            try (Scene scene = new Scene(options(input(kind, Bytes.NONE)), kind >= CRC)) {
                seeds.add(input(kind, scene.peer.framed(scene.validTraffic())));
            }
        }
        try (Scene scene = new Scene(options(Bytes.NONE), false)) {
            for (Segment alone : scene.validTraffic()) {
                seeds.add(input(0, alone.framed(false)));
            }
            for (RemoteRegion region : List.of(scene.shared, scene.bystanders, scene.otherDomains, scene.revoked)) {
                seeds.add(input(
                        0,
                        Segment.write(region.key(), region.address(), hex("01")).framed(false)));
            }
        }
        return seeds;
    }

    @MethodSource("terminateSeeds")
    @FuzzTest
    void terminate(byte[] input) throws IOException {
        try (Scene scene = new Scene(options(input), has(input, CRC))) {
            scene.validTraffic();
            scene.peer.offer(scene.peer.framed(Segment.terminate(body(input))));
            Failure failure = scene.application.queuePair.failure().orElseThrow();
            assertThat(failure.reason()).isNotEqualTo(Reason.DISCONNECTED);
            assertPlainText(failure);
            assertThat(scene.application.completions()).as("each request, once").hasSize(5);
            scene.assertContained();
        }
    }

    static Stream<byte[]> terminateSeeds() {
        Segment read = Segment.readRequest(1, 0x7171, 0x7000, Scene.SPAN);
        return Stream.of(
                        "2002 0000",
                        "1202 c000 0012" + hex(Segment.send(1, Bytes.NONE).header()),
                        "1101 0300 0000"
                                + hex(Segment.write(0x7171, 0x7000, Bytes.NONE).header()),
                        "0100 e000 002e" + hex(read.header()) + hex(read.payload()),
                        "1000 0700 0000" + hex(read.header()) + hex(read.payload()))
                .map(payload -> input(0, hex(payload)));
    }

    private static void assertPlainText(Failure failure) {
        assertThat(failure.message().chars().noneMatch(Character::isISOControl))
                .as(failure.message())
                .isTrue();
    }

    private static byte[] input(int kind, byte[] body) {
        return Bytes.concat(new byte[] {(byte) kind}, body);
    }

    private static boolean has(byte[] input, int flag) {
        return input != null && input.length > 0 && (input[0] & flag) != 0;
    }

    /** Returns what follows the first byte, as far as it fits one segment. Jazzer also tries null. */
    private static byte[] body(byte[] input) {
        return input == null || input.length == 0
                ? Bytes.NONE
                : Arrays.copyOfRange(input, 1, Math.min(input.length, 60_000));
    }

    private static SimulationOptions options(byte[] input) {
        SimulationOptions options = SimulationOptions.seeded(1).withGathering(!has(input, STAGED));
        return has(input, RAGGED) ? options.withTransferLimit(1, 40) : options;
    }
}
