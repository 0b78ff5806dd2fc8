package dev.verbena.roce.wire;

import static dev.verbena.roce.wire.Bytes.NONE;
import static dev.verbena.roce.wire.Bytes.hex;
import static dev.verbena.roce.wire.Program.MTU;
import static dev.verbena.roce.wire.Program.term;
import static dev.verbena.roce.wire.ScriptedConnection.PEERS_REGION;
import static dev.verbena.roce.wire.ScriptedConnection.brief;
import static dev.verbena.roce.wire.TestPacket.ack;
import static dev.verbena.roce.wire.TestPacket.nak;
import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.Access;
import dev.verbena.Attribute;
import dev.verbena.Attributes;
import dev.verbena.QueuePairState;
import dev.verbena.Reason;
import dev.verbena.Region;
import dev.verbena.RemoteRegion;
import dev.verbena.Status;
import dev.verbena.testkit.sim.SimulatedHost;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.ArrayList;
import java.util.EnumSet;
import java.util.List;
import java.util.SplittableRandom;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/** On an RC connection: requests that send nothing, that fail on their own side, or that the access flags forbid. */
class LocalErrorsTest {
    @AutoClose
    private final SimulatedDevice bench = new SimulatedDevice();

    @Test
    void aNopTakesNoPsnAndWaitsForTheAckBeforeIt() throws IOException {
        ScriptedConnection link = bench.connect();
        link.sends.send(1, link.memory, 0, 1);
        link.sends.nop(2);
        link.sends.send(3, link.memory, 0, 1);
        link.sends.nop(4);
        link.sends.send(5, link.memory, 0, 1);
        assertThat(brief(link.flush())).isEqualTo("04 0, 04 1, 04 2");
        assertThat(link.completions()).isEmpty();

        assertThat(link.answerTo(nak(1, TestPacket.SEQUENCE))).isEqualTo("04 1, 04 2");
        assertThat(link.completions()).containsExactly("1 SEND 1", "2 NOP 0");
        link.tell(nak(2, TestPacket.INVALID));

        assertThat(link.completions()).containsExactly("3 SEND 1", "4 NOP 0", "5 REMOTE_INVALID_REQUEST");
    }

    @Test
    void aFencedNopHoldsLaterRequestsBackUntilAReadIsAnswered() throws IOException {
        ScriptedConnection link = bench.connect();
        link.sends.read(1, link.memory, 0, 1, PEERS_REGION, 0);
        link.sends.nop(2).fenced();
        link.sends.send(3, link.memory, 0, 1);
        assertThat(brief(link.flush())).isEqualTo("0c 0");

        assertThat(link.answerTo(TestPacket.response(TestPacket.RESPONSE_ONLY, 0, hex("61"))))
                .isEqualTo("04 1");

        assertThat(link.completions()).containsExactly("1 READ 1", "2 NOP 0");
    }

    @ParameterizedTest
    @ValueSource(longs = {1, 2, 3, 4, 5, 6, 7, 8})
    void nopsAndAFailureKeepTheirPlacesOverABadLink(long seed) throws IOException {
        SimulatedHost host = bench.newHost();
        Program sender = new Program(SimulatedDevice.open(host), 4096);
        Program receiver = new Program(bench.device, 4096);
        sender.connect(bench.address, receiver.queuePair.number(), Attributes.none());
        receiver.connect(new InetSocketAddress(host.address(), 0), sender.queuePair.number(), Attributes.none());
        RemoteRegion remote = receiver.share(0, 4096, Access.REMOTE_READ, Access.REMOTE_WRITE);
        host.setFaults("loss=10%,reorder=5%,duplicate=5%,seed=" + seed);
        bench.host.setFaults("loss=10%,reorder=5%,seed=" + seed);
        SplittableRandom random = new SplittableRandom(seed);
        List<String> expected = new ArrayList<>();
        for (int id = 0; id < 60; id++) {
            int length = random.nextInt(3 * MTU);
            int kind = random.nextInt(5);
            switch (kind) {
                case 0 -> sender.sends.write(id, sender.memory, 0, length, remote, 0);
                case 1 -> sender.sends.read(id, sender.memory, 2048, length, remote, 2048);
                case 2 -> sender.sends.nop(id).fenced();
                default -> sender.sends.nop(id);
            }
            expected.add(id + (kind > 1 ? " NOP 0" : (kind == 0 ? " WRITE " : " READ ") + length));
            if (random.nextInt(8) == 0) {
                sender.sends.flush();
                bench.world.runFor(Duration.ofMillis(random.nextInt(3)));
            }
        }
        sender.sends.nop(60).failing(Status.LOCAL_OPERATION_ERROR);
        sender.sends.nop(61);
        sender.sends.flush();

        assertThat(bench.world.runUntil(sender::hasEnded, Duration.ofMinutes(1)))
                .isTrue();

        expected.addAll(List.of("60 LOCAL_OPERATION_ERROR", "61 FLUSHED"));
        assertThat(sender.completions()).isEqualTo(expected);
    }

    @Test
    void aRevokedSendFailsOnlyIfItMustBeSentAgain() throws IOException {
        ScriptedConnection link = bench.connect();
        link.sends.send(1, link.memory, 0, 1);
        link.sends.send(2, link.memory, 0, 1);
        link.flush();
        link.memory.revoke();

        assertThat(link.tell(nak(1, TestPacket.SEQUENCE))).isEmpty();

        assertThat(link.completions()).containsExactly("1 SEND 1", "2 LOCAL_PROTECTION_ERROR");
    }

    private Region freedRegion() throws IOException {
        try (Arena arena = Arena.ofShared()) {
            return bench.device.defaultDomain().registerUnchecked(arena.allocate(8, 8));
        }
    }

    @Test
    void aSendWhoseMemoryIsGoneIsBlamedAfterTheEarlierOnes() throws IOException {
        ScriptedConnection link = bench.connect();
        link.sends.send(1, link.memory, 0, 1);
        link.sends.send(2, freedRegion(), 0, 8);
        link.sends.send(3, link.memory, 0, 1);
        assertThat(brief(link.flush())).isEqualTo("04 0");

        assertThat(link.tell(ack(0))).isEmpty();

        assertThat(link.completions()).containsExactly("1 SEND 1", "2 LOCAL_PROTECTION_ERROR", "3 FLUSHED");
        assertThat(link.queuePair.failure().orElseThrow().message()).contains("memory is gone");
    }

    @Test
    void aReceiveWhoseMemoryIsGoneIsBlamedAfterEarlierReadsAreServed() throws IOException {
        ScriptedConnection link = bench.connect();
        link.queuePair.receiveQueue().receive(1, freedRegion(), 0, 8);
        link.receive(2, 0, 8);
        RemoteRegion readable = link.share(0, 8, Access.REMOTE_READ);

        assertThat(link.answerTo(TestPacket.read(0, readable, 0, 8), TestPacket.send(1, hex("61"))))
                .isEqualTo("10 0, nak63 1");

        assertThat(link.completions()).containsExactly("1 LOCAL_PROTECTION_ERROR", "2 FLUSHED");
        assertThat(link.queuePair.refusal()).isEmpty();
    }

    @Test
    void aGrantWhoseMemoryIsGoneIsARefusal() throws IOException {
        ScriptedConnection link = bench.connect();
        RemoteRegion gone = freedRegion().share(Access.REMOTE_WRITE).remote();

        assertThat(link.answerTo(TestPacket.write(0, gone, 0, hex("61")))).isEqualTo("nak63 0");

        assertThat(link.queuePair.refusal()).contains(Status.REMOTE_OPERATION_ERROR);
    }

    @Test
    void aSendThatIsTooLongIsReportedByItsReceiveAndIsNoRefusal() throws IOException {
        ScriptedConnection link = bench.connect();
        link.queuePair.receiveQueue().receive(1);
        link.queuePair.receiveQueue().flush();

        assertThat(link.answerTo(TestPacket.send(0, hex("61")))).isEqualTo("nak61 0");

        assertThat(link.completions()).containsExactly("1 LOCAL_LENGTH_ERROR");
        assertThat(link.queuePair.refusal()).isEmpty();
    }

    @ParameterizedTest
    @EnumSource
    void aRequestThatTheAccessFlagsForbidIsInvalid(Access missing) throws IOException {
        ScriptedConnection link = bench.connect();
        RemoteRegion region = link.share(0, 8, Access.values());
        link.queuePair.modify(
                QueuePairState.READY_TO_SEND, term(Attribute.REMOTE_ACCESS, EnumSet.complementOf(EnumSet.of(missing))));
        int psn = 0;
        for (Access right : EnumSet.complementOf(EnumSet.of(missing))) {
            assertThat(link.answerTo(needing(right, psn++, region)))
                    .isNotEmpty()
                    .doesNotContain("nak");
        }

        assertThat(link.answerTo(needing(missing, psn, region))).isEqualTo("nak61 2");

        link.assertEnded(Reason.ACCESS_VIOLATION);
        assertThat(link.queuePair.refusal()).contains(Status.REMOTE_INVALID_REQUEST);
    }

    private static TestPacket needing(Access right, int psn, RemoteRegion region) {
        return switch (right) {
            case REMOTE_READ -> TestPacket.read(psn, region, 0, 8);
            case REMOTE_WRITE -> TestPacket.write(psn, region, 0, NONE);
            case REMOTE_ATOMIC -> TestPacket.add(psn, region, 0, 1);
        };
    }
}
