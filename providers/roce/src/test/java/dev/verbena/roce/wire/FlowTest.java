package dev.verbena.roce.wire;

import static dev.verbena.roce.wire.Program.MTU;
import static dev.verbena.roce.wire.Program.term;
import static dev.verbena.roce.wire.ScriptedConnection.PEERS_REGION;
import static dev.verbena.roce.wire.TestPacket.ack;
import static dev.verbena.roce.wire.TestPacket.read;
import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.Access;
import dev.verbena.Attribute;
import dev.verbena.Attributes;
import dev.verbena.Grant;
import dev.verbena.Reason;
import dev.verbena.RemoteRegion;
import dev.verbena.testkit.sim.SimulatedHost;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

/** How much the device has in flight. The tests compare amounts, and so hold however the window is tuned. */
class FlowTest {
    private static final int LONG = 4 << 20;
    private static final int READ_PACKETS = 2000;

    @AutoClose
    private final SimulatedDevice bench = new SimulatedDevice();

    @Test
    void theWindowGrowsWithAcksAndShrinksAtALoss() throws IOException {
        ScriptedConnection link = bench.connect(Attributes.none(), LONG);
        link.sends.write(1, link.memory, 0, LONG, PEERS_REGION, 0);
        List<TestPacket> flight = link.flush();
        int first = flight.size();
        for (int round = 0; round < 4; round++) {
            flight = acknowledge(link, flight);
        }
        int grown = flight.size();
        assertThat(grown).isGreaterThan(first);

        int lost = flight.getFirst().psn();
        flight = link.tell(TestPacket.nak(lost, TestPacket.SEQUENCE));
        int afterLoss = flight.size();
        assertThat(flight.getFirst().psn()).isEqualTo(lost);
        assertThat(afterLoss).isLessThan(grown);

        link.awaitActivity();
        flight = link.drain();
        int afterTimeout = flight.size();
        assertThat(flight.getFirst().psn()).isEqualTo(lost);
        assertThat(afterTimeout).isLessThan(afterLoss);
        assertThat(acknowledge(link, flight)).hasSizeGreaterThan(afterTimeout);
    }

    /** Linux acknowledges only when it is asked to, so a full window must end with the question. */
    private static List<TestPacket> acknowledge(ScriptedConnection link, List<TestPacket> flight) {
        assertThat(flight.getLast().asksForAck()).isTrue();
        return link.tell(ack(flight.getLast().psn()));
    }

    @Test
    void anAckForTheFirstAttemptSkipsWhatItCovers() throws IOException {
        ScriptedConnection link = bench.connect();
        link.sends.write(1, link.memory, 0, 10 * MTU, PEERS_REGION, 0);
        link.sends.send(2, link.memory, 0, 2 * MTU);
        link.flush();
        link.awaitActivity();
        link.drain();
        List<TestPacket> rest = link.tell(ack(10));
        assertThat(ScriptedConnection.brief(rest)).isIn("02 11", "");
        link.tell(ack(11));
        assertThat(link.completions()).containsExactly("1 WRITE 2560", "2 SEND 512");
    }

    @Test
    void fastSendersAllGetThroughOneSmallSocket() throws IOException {
        int length = 1 << 20;
        try (SimulatedDevice small = new SimulatedDevice("192.0.2.", 64 * 1024)) {
            Attributes terms = term(Attribute.PATH_MTU, 4096);
            List<Program> senders = new ArrayList<>();
            List<Program> receivers = new ArrayList<>();
            for (int index = 0; index < 6; index++) {
                SimulatedHost host = small.newHost();
                Program sender = new Program(SimulatedDevice.open(host), length);
                Program receiver = new Program(small.device, length);
                sender.connect(small.address, receiver.queuePair.number(), terms);
                receiver.connect(new InetSocketAddress(host.address(), 0), sender.queuePair.number(), terms);
                receiver.receive(1, 0, length);
                receiver.expectAt(0, sender.bytes(0, length));
                sender.sends.send(2, sender.memory, 0, length);
                senders.add(sender);
                receivers.add(receiver);
            }
            senders.forEach(sender -> sender.sends.flush());
            small.world.runFor(Duration.ofSeconds(3));
            receivers.forEach(Program::assertMemory);
            senders.forEach(sender -> assertThat(sender.completions()).containsExactly("2 SEND " + length));
            assertThat(senders.stream()
                            .mapToLong(sender -> sender.count("wire.retries"))
                            .sum())
                    .as("packets sent again, against those that were needed")
                    .isBetween(1L, 6L * length / 4096);
        }
    }

    @Test
    void aLongReadIsSlowedByEachLossAndStillEnds() throws IOException {
        ScriptedConnection link = bench.connect(Attributes.none(), READ_PACKETS * MTU);
        RemoteRegion grant = link.share(0, READ_PACKETS * MTU, Access.REMOTE_READ);
        assertThat(link.tell(readFrom(0, grant))).hasSize(READ_PACKETS);
        int once = link.tell(readFrom(1, grant)).size();
        List<TestPacket> frames =
                new ArrayList<>(link.tell(readFrom(2, grant), TestPacket.write(READ_PACKETS, grant, 0, Bytes.NONE)));
        assertThat(frames.size()).isLessThan(once);
        bench.world.runFor(Duration.ofSeconds(1));
        frames.addAll(link.drain());
        assertThat(frames.removeLast()).hasToString("ack " + READ_PACKETS);
        assertThat(frames.stream().map(TestPacket::psn).toList())
                .isEqualTo(IntStream.range(2, READ_PACKETS).boxed().toList());
        assertThat(Bytes.concat(frames.stream().map(TestPacket::payload).toArray(byte[][]::new)))
                .isEqualTo(link.bytes(2 * MTU, (READ_PACKETS - 2) * MTU));
    }

    @Test
    void aSlowedReadStopsWhenItsGrantIsRevoked() throws IOException {
        ScriptedConnection link = bench.connect(Attributes.none(), READ_PACKETS * MTU);
        int sent;
        try (Grant grant = link.queuePair.share(link.memory, 0, READ_PACKETS * MTU, Access.REMOTE_READ)) {
            link.tell(readFrom(0, grant.remote()));
            sent = link.tell(readFrom(0, grant.remote())).size();
        }
        bench.world.runFor(Duration.ofSeconds(1));
        assertThat(ScriptedConnection.brief(link.drain())).isEqualTo("nak62 " + sent);
    }

    @Test
    void readsThatPileUpAreBounded() throws IOException {
        ScriptedConnection link = bench.connect(Attributes.none(), READ_PACKETS * MTU);
        RemoteRegion grant = link.share(0, READ_PACKETS * MTU, Access.REMOTE_READ);
        link.tell(readFrom(0, grant));
        link.tell(readFrom(0, grant));
        link.tell(IntStream.rangeClosed(1, 200)
                .mapToObj(index -> read(index * READ_PACKETS, grant, 0, grant.length()))
                .toArray(TestPacket[]::new));
        link.assertEnded(Reason.PROTOCOL_ERROR);
    }

    private static TestPacket readFrom(int psn, RemoteRegion grant) {
        return read(psn, grant, (long) psn * MTU, (long) (READ_PACKETS - psn) * MTU);
    }
}
