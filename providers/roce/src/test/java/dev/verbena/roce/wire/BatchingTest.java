package dev.verbena.roce.wire;

import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.Attributes;
import dev.verbena.testkit.sim.Mailbox.Datagram;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.Future;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** Several queue pairs with one peer. A packet's IPv4 ID is its place in its GSO batch. */
class BatchingTest {
    private static final int QUEUE_PAIRS = 4;

    @AutoClose
    private final SimulatedDevice bench = new SimulatedDevice();

    private final List<Program> programs = new ArrayList<>();
    private ScriptedConnection peer;

    @BeforeEach
    void connect() throws IOException {
        peer = new ScriptedConnection(bench, 64);
        while (programs.size() < QUEUE_PAIRS) {
            Program program = new Program(bench.device, 64);
            program.connect(peer.mailbox.localAddress(), programs.size() + 100, Attributes.none());
            program.receive(1, 0, 0);
            programs.add(program);
        }
    }

    @Test
    void doorbellsShareABatchWhileWokenThreadsWaitToRun() {
        // A simulation polls between any two threads, which ends a batch. So the first thread to run rings all the
        // doorbells.
        Queue<Program> unanswered = new ArrayDeque<>(programs);
        List<Future<Program>> threads = programs.stream()
                .map(program -> bench.world.start("server", () -> {
                    program.awaitCompletion();
                    while (!unanswered.isEmpty()) {
                        reply(unanswered.remove());
                    }
                    return program;
                }))
                .toList();
        bench.world.runFor(Duration.ofSeconds(1));
        for (Program program : programs) {
            peer.offer(peer.seal(TestPacket.send(0, Bytes.NONE).to(program.queuePair.number()), 0));
        }
        bench.world.settle();

        assertThat(threads).map(Future::resultNow).isEqualTo(programs);
        assertThat(wire())
                .filteredOn(packet -> packet.startsWith("04"))
                .containsExactly("04 #0", "04 #1", "04 #2", "04 #3");
    }

    @Test
    void otherwiseEachDoorbellSendsAtOnce() {
        programs.forEach(BatchingTest::reply);
        bench.world.settle();

        assertThat(wire()).containsExactly("04 #0", "04 #0", "04 #0", "04 #0");
    }

    @Test
    void acksFollowTheRequestsOfAllQueuePairs() {
        for (Program program : programs) {
            reply(program);
        }
        bench.world.settle();
        wire();
        for (Program program : programs) {
            peer.offer(peer.seal(TestPacket.send(0, Bytes.NONE).to(program.queuePair.number()), 0));
            peer.offer(peer.seal(TestPacket.nak(0, TestPacket.SEQUENCE).to(program.queuePair.number()), 0));
        }
        bench.world.settle();

        assertThat(wire().stream().map(packet -> packet.substring(0, 2)))
                .containsExactly("04", "04", "04", "04", "11", "11", "11", "11");
    }

    private static void reply(Program program) {
        program.sends.send(2, program.memory, 0, 64);
        program.sends.flush();
    }

    /** Returns each packet's opcode and IPv4 ID. */
    private List<String> wire() {
        List<String> packets = new ArrayList<>();
        for (Datagram datagram; (datagram = peer.mailbox.receive()) != null; ) {
            packets.add("%02x #%d".formatted(datagram.bytes()[0], datagram.id()));
        }
        return packets;
    }
}
