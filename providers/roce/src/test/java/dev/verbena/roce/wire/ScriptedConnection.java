package dev.verbena.roce.wire;

import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.CompletionQueue;
import dev.verbena.QueuePairOptions;
import dev.verbena.RemoteRegion;
import dev.verbena.testkit.fixture.ReferenceIcrc;
import dev.verbena.testkit.sim.Mailbox;
import dev.verbena.testkit.sim.Mailbox.Datagram;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.Function;

/** A program on the device, and the scripted peer at the other end of its connection. */
final class ScriptedConnection extends Program {
    static final int PEER_QUEUE_PAIR = 0xABCDEF;
    static final RemoteRegion PEERS_REGION = new RemoteRegion(0x1122_3344_5566_0000L, 1L << 31, 0x8182_8384);

    final Mailbox mailbox;

    private final SimulatedDevice bench;

    ScriptedConnection(SimulatedDevice bench, int memorySize) throws IOException {
        this(bench, bench.newHost().bind(SimulatedDevice.PORT), memorySize, QueuePairOptions::reliable);
    }

    ScriptedConnection(
            SimulatedDevice bench, Mailbox mailbox, int memorySize, Function<CompletionQueue, QueuePairOptions> kind)
            throws IOException {
        super(bench.device, memorySize, kind);
        this.bench = bench;
        this.mailbox = mailbox;
    }

    /** Adds the ICRC for an IPv4 ID. */
    byte[] seal(TestPacket frame, int id) {
        byte[] packet = Arrays.copyOf(frame.bytes, frame.bytes.length + 4);
        return ReferenceIcrc.seal(packet, mailbox.localAddress(), bench.address, id);
    }

    /** Sends a datagram as it is, which the device sees once the world moves. */
    void offer(byte[] datagram) {
        mailbox.send(bench.address, 0, datagram);
    }

    /** Sends packets to the program's queue pair, all at once, and returns what the device then says. */
    List<TestPacket> tell(TestPacket... frames) {
        for (TestPacket frame : frames) {
            offer(seal(frame.to(queuePair.number()), 0));
        }
        return drain();
    }

    /** The same for a message to the connection manager. */
    List<TestPacket> manage(byte[] message) {
        offer(seal(Mads.packet(message), 0));
        return drain();
    }

    /** As {@link #tell}, {@linkplain TestPacket#toString in short}. */
    String answerTo(TestPacket... frames) {
        return brief(tell(frames));
    }

    static String brief(List<TestPacket> frames) {
        return String.join(", ", frames.stream().map(TestPacket::toString).toList());
    }

    /** Hands the program's staged requests over, and returns their packets. */
    List<TestPacket> flush() {
        sends.flush();
        return drain();
    }

    /** Returns all that the device sends without the clock moving, having checked each ICRC and destination. */
    List<TestPacket> drain() {
        bench.world.settle();
        List<TestPacket> frames = new ArrayList<>();
        for (Datagram datagram; (datagram = mailbox.receive()) != null; ) {
            byte[] bytes = datagram.bytes();
            byte[] sealed = ReferenceIcrc.seal(bytes.clone(), bench.address, mailbox.localAddress(), datagram.id());
            TestPacket frame = new TestPacket(Arrays.copyOf(bytes, bytes.length - 4));
            assertThat(Arrays.equals(bytes, sealed)).as("the ICRC is right").isTrue();
            boolean probesPathMtu = frame.opcode() == 0x0b && frame.queuePair() == 0;
            if (!probesPathMtu) {
                assertThat(frame.queuePair()).isEqualTo(frame.opcode() == 0x64 ? 1 : PEER_QUEUE_PAIR);
                frames.add(frame);
            }
        }
        return frames;
    }

    /** Moves the clock until the device sends something or the queue pair ends, and returns how long that took. */
    Duration awaitActivity() {
        Duration start = bench.world.elapsed();
        assertThat(bench.world.runUntil(() -> !mailbox.isEmpty() || hasEnded(), Duration.ofMinutes(5)))
                .as("something happened")
                .isTrue();
        return bench.world.elapsed().minus(start);
    }

    /** Checks that a Send still gets through, as the first request of the peer's. */
    void assertWorks() {
        receive(99, 0, 0);
        assertThat(answerTo(TestPacket.send(0, Bytes.NONE))).isEqualTo("ack 0");
        assertThat(completions()).containsExactly("99 RECEIVE 0");
        assertMemory();
    }
}
