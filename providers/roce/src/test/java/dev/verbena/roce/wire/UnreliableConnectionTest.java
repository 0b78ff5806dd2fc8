package dev.verbena.roce.wire;

import static dev.verbena.roce.wire.Bytes.NONE;
import static dev.verbena.roce.wire.Bytes.concat;
import static dev.verbena.roce.wire.Bytes.hex;
import static dev.verbena.roce.wire.Bytes.noise;
import static dev.verbena.roce.wire.Program.MTU;
import static dev.verbena.roce.wire.Program.term;
import static dev.verbena.roce.wire.ScriptedConnection.PEERS_REGION;
import static dev.verbena.roce.wire.ScriptedConnection.PEER_QUEUE_PAIR;
import static dev.verbena.roce.wire.ScriptedConnection.brief;
import static dev.verbena.roce.wire.TestPacket.FIRST;
import static dev.verbena.roce.wire.TestPacket.IMMEDIATE;
import static dev.verbena.roce.wire.TestPacket.LAST;
import static dev.verbena.roce.wire.TestPacket.MIDDLE;
import static dev.verbena.roce.wire.TestPacket.ONLY;
import static dev.verbena.roce.wire.TestPacket.SEND;
import static dev.verbena.roce.wire.TestPacket.UC;
import static dev.verbena.roce.wire.TestPacket.WRITE;
import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.Access;
import dev.verbena.Attribute;
import dev.verbena.Attributes;
import dev.verbena.Event;
import dev.verbena.QueuePairOptions;
import dev.verbena.QueuePairState;
import dev.verbena.Reason;
import dev.verbena.RemoteRegion;
import dev.verbena.SharedReceiveQueue;
import dev.verbena.Status;
import dev.verbena.testkit.sim.SimulatedHost;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** UC on the wire: its bytes, what it drops, and the credits between two devices of one machine. */
class UnreliableConnectionTest {
    private static final byte[] FULL = noise(MTU, 1);
    private static final byte[] TAIL = hex("616263");

    @AutoClose
    private final SimulatedDevice bench = new SimulatedDevice();

    private static TestPacket send(int place, int psn, byte[] payload) {
        return TestPacket.plain(UC + SEND + place, psn, payload);
    }

    private static TestPacket write(int psn, RemoteRegion region, long offset) {
        return TestPacket.of(UC + WRITE + ONLY, psn, TestPacket.range(region, offset, TAIL.length), TAIL);
    }

    @Test
    void packetsHaveTheStandardsBytesAndAreNeverRepeated() throws IOException {
        ScriptedConnection link = bench.connectUnreliable(term(Attribute.SEND_PSN, 0xFFFFFE), 1024);
        link.put(0, concat(FULL, FULL, TAIL));
        link.sends.send(1, link.memory, 0, 2 * MTU + 3).withImmediate(7).solicited();
        link.sends.write(2, link.memory, MTU, MTU + 3, PEERS_REGION, 16);
        link.sends.nop(3);
        link.sends.writeInline(4, MemorySegment.NULL, 0, 0, PEERS_REGION, 0).withImmediate(9);
        link.sends.sendInline(5, MemorySegment.ofArray(TAIL), 0, 3);

        assertThat(link.flush())
                .extracting(packet -> packet.bytes)
                .containsExactly(
                        concat(hex("20 00 ffff 00abcdef 00fffffe"), FULL),
                        concat(hex("21 00 ffff 00abcdef 00ffffff"), FULL),
                        hex("23 90 ffff 00abcdef 00000000 00000007 61626300"),
                        concat(hex("26 00 ffff 00abcdef 00000001 1122334455660010 81828384 00000103"), FULL),
                        hex("28 10 ffff 00abcdef 00000002 61626300"),
                        hex("2b 00 ffff 00abcdef 00000003 1122334455660000 81828384 00000000 00000009"),
                        hex("24 10 ffff 00abcdef 00000004 61626300"));
        assertThat(link.completions())
                .containsExactly(
                        "1 SEND_WITH_IMMEDIATE 515", "2 WRITE 259", "3 NOP 0", "4 WRITE_WITH_IMMEDIATE 0", "5 SEND 3");
        bench.world.runFor(Duration.ofHours(1));
        assertThat(link.drain()).isEmpty();
        assertThat(link.queuePair.query().get(Attribute.SEND_PSN)).contains(5);
    }

    @Test
    void messagesLandAndNothingIsAcknowledged() throws IOException {
        ScriptedConnection link = bench.connectUnreliable(term(Attribute.RECEIVE_PSN, 0xFFFFFF), 2048);
        RemoteRegion region = link.share(1024, 512, Access.REMOTE_WRITE);
        link.receive(1, 0, 512);
        link.receive(2, 512, 0);

        assertThat(link.tell(
                        send(FIRST, -1, FULL),
                        send(LAST, 0, TAIL).askingForAck(),
                        TestPacket.of(UC + WRITE + FIRST, 1, TestPacket.range(region, 8, MTU + 3), FULL),
                        TestPacket.of(UC + WRITE + LAST + IMMEDIATE, 2, hex("00000007"), TAIL)))
                .isEmpty();

        assertThat(link.completions()).containsExactly("1 RECEIVE 259", "2 RECEIVE_WRITE_WITH_IMMEDIATE 259 7");
        link.expectAt(0, concat(FULL, TAIL));
        link.expectAt(1032, concat(FULL, TAIL));
        link.assertMemory();
    }

    @Test
    void aBrokenMessageIsDroppedAndTheNextTakesItsReceive() throws IOException {
        ScriptedConnection link = bench.connectUnreliable(Attributes.none(), 1024);
        List<List<TestPacket>> broken = List.of(
                List.of(send(MIDDLE, 0, FULL), send(LAST, 1, TAIL)),
                List.of(send(FIRST, 10, FULL), send(LAST, 12, TAIL)),
                List.of(send(FIRST, 20, FULL), send(MIDDLE, 21, FULL)),
                List.of(send(FIRST, 30, FULL), send(LAST, 32, TAIL), send(MIDDLE, 31, FULL), send(LAST, 32, TAIL)),
                List.of(send(FIRST, 40, FULL), send(MIDDLE, 41, FULL), send(MIDDLE, 41, FULL), send(LAST, 42, TAIL)),
                List.of(send(FIRST, 50, FULL), TestPacket.plain(UC + WRITE + LAST, 51, TAIL), send(LAST, 52, TAIL)),
                List.of(send(FIRST, 60, TAIL), send(LAST, 61, TAIL)),
                List.of(send(FIRST, 70, FULL), send(MIDDLE, 71, FULL), send(MIDDLE, 72, FULL), send(LAST, 73, FULL)));
        for (List<TestPacket> packets : broken) {
            link.receive(1, 0, 3 * MTU + 3);
            assertThat(link.tell(packets.toArray(TestPacket[]::new))).isEmpty();
            assertThat(link.completions()).as(brief(packets)).isEmpty();

            link.tell(send(ONLY, packets.getLast().psn() + 1, hex("78")));

            assertThat(link.completions()).containsExactly("1 RECEIVE 1");
            assertThat(link.bytes(0, 1)).isEqualTo(hex("78"));
        }
        assertThat(link.count("dropped.too_long")).isOne();
        link.excuse(0, 3 * MTU);
        link.assertMemory();
    }

    @Test
    void aMessageThatFindsNoReceiveIsDroppedWhole() throws IOException {
        ScriptedConnection link = bench.connectUnreliable(Attributes.none(), 1024);
        link.tell(send(FIRST, 0, FULL));
        link.receive(1, 0, 1024);
        link.tell(send(LAST, 1, TAIL));
        assertThat(link.completions()).isEmpty();
        assertThat(link.count("dropped.no_receive")).isOne();
        link.assertMemory();
    }

    @Test
    void aWriteWithoutTheRightIsDroppedAndEndsNothing() throws IOException {
        ScriptedConnection link = bench.connectUnreliable(Attributes.none(), 1024);
        RemoteRegion writable = link.share(0, 8, Access.REMOTE_WRITE);
        link.tell(write(0, writable, 6), write(1, link.share(8, 8, Access.REMOTE_READ), 0), write(2, PEERS_REGION, 0));
        link.queuePair.modify(QueuePairState.READY_TO_SEND, term(Attribute.REMOTE_ACCESS, Set.of()));
        link.tell(write(3, writable, 0));
        link.assertMemory();
        assertThat(bench.count("dropped.misaddressed")).isEqualTo(4);

        link.queuePair.modify(QueuePairState.READY_TO_SEND, term(Attribute.REMOTE_ACCESS, Set.of(Access.REMOTE_WRITE)));
        link.tell(write(4, writable, 0));

        link.expectAt(0, TAIL);
        link.assertMemory();
    }

    @Test
    void eachServiceTakesOnlyItsOwnPackets() throws IOException {
        ScriptedConnection unreliable = bench.connectUnreliable(Attributes.none(), 64);
        ScriptedConnection reliable = bench.connect();
        unreliable.receive(1, 0, 8);

        assertThat(unreliable.tell(TestPacket.send(0, NONE), TestPacket.ack(0))).isEmpty();
        assertThat(reliable.tell(send(ONLY, 0, NONE))).isEmpty();

        assertThat(bench.count("dropped.misaddressed")).isEqualTo(3);
        assertThat(unreliable.completions()).isEmpty();
        reliable.assertWorks();
    }

    @Test
    void aSharedReceiveStaysWithItsQueuePairAfterADrop() throws IOException {
        SharedReceiveQueue shared = bench.device.defaultDomain().createSharedReceiveQueue(4, 1);
        List<ScriptedConnection> links = new ArrayList<>();
        for (int id = 0; id < 2; id++) {
            ScriptedConnection link = new ScriptedConnection(
                    bench,
                    bench.newHost().bind(SimulatedDevice.PORT),
                    512,
                    queue -> QueuePairOptions.unreliable(queue).withSharedReceives(shared));
            link.connect(link.mailbox.localAddress(), PEER_QUEUE_PAIR, Attributes.none());
            shared.receiveQueue().receive(id, link.memory, 0, 512);
            links.add(link);
        }
        shared.receiveQueue().flush();

        links.getFirst().tell(send(FIRST, 0, FULL), send(LAST, 2, TAIL));
        links.getLast().tell(send(ONLY, 0, TAIL));
        links.getFirst().tell(send(ONLY, 3, TAIL));

        assertThat(links.getFirst().completions()).containsExactly("0 RECEIVE 3");
        assertThat(links.getLast().completions()).containsExactly("1 RECEIVE 3");
    }

    @Test
    void failingRequestsEndTheQueuePairAndTellThePeerNothing() throws IOException {
        ScriptedConnection sender = bench.connectUnreliable(Attributes.none(), 64);
        sender.sends.send(1, sender.memory, 0, 1);
        sender.sends.send(2, sender.memory, 0, 1).failing(Status.LOCAL_LENGTH_ERROR);
        sender.sends.send(3, sender.memory, 0, 1);
        assertThat(brief(sender.flush())).isEqualTo("24 0");
        assertThat(sender.completions()).containsExactly("1 SEND 1", "2 LOCAL_LENGTH_ERROR", "3 FLUSHED");

        ScriptedConnection receiver = bench.connectUnreliable(Attributes.none(), 64);
        receiver.queuePair.receiveQueue().receive(1).failing(Status.LOCAL_PROTECTION_ERROR);
        receiver.queuePair.receiveQueue().flush();
        assertThat(receiver.tell(send(ONLY, 0, TAIL))).isEmpty();
        assertThat(receiver.completions()).containsExactly("1 LOCAL_PROTECTION_ERROR");
        receiver.assertEnded(Reason.ACCESS_VIOLATION);
    }

    @Test
    void theFirstPacketInReadyToReceiveIsAnnouncedOnce() throws IOException {
        ScriptedConnection link = bench.connectUnreliable(Attributes.none(), 64);
        link.tell(send(ONLY, 0, NONE));
        assertThat(bench.device.events().hasEvents()).as("in READY_TO_SEND").isFalse();
        link.queuePair.modify(QueuePairState.ERROR);
        link.queuePair.modify(QueuePairState.RESET);
        link.connectResponder(link.mailbox.localAddress(), PEER_QUEUE_PAIR, Attributes.none());

        link.tell(send(ONLY, 0, NONE), send(ONLY, 1, NONE));

        List<Event> events = new ArrayList<>();
        bench.device.events().poll(events::add, 10);
        assertThat(events).containsExactly(new Event.CommunicationEstablished(link.queuePair));
    }

    private ScriptedConnection connectOnThisMachine() throws IOException {
        ScriptedConnection link =
                new ScriptedConnection(bench, bench.host.bind(5000), 1000 * MTU, QueuePairOptions::unreliable);
        link.connect(link.mailbox.localAddress(), PEER_QUEUE_PAIR, Attributes.none());
        return link;
    }

    @Test
    void aPeerOnThisMachineGivesCreditEvenForWhatItDrops() throws IOException {
        ScriptedConnection link = connectOnThisMachine();
        assertThat(link.answerTo(send(MIDDLE, 7, FULL))).isEmpty();
        assertThat(link.answerTo(send(MIDDLE, 8, FULL).askingForAck())).isEqualTo("ack 8");
    }

    @Test
    void aSenderWaitsForCreditButNotForEver() throws IOException {
        ScriptedConnection link = connectOnThisMachine();
        link.sends.send(1, link.memory, 0, 1000 * MTU);
        List<TestPacket> flight = link.flush();
        int window = flight.size();
        assertThat(window).isLessThan(300);
        int asked = flight.stream()
                .filter(TestPacket::asksForAck)
                .findFirst()
                .orElseThrow()
                .psn();

        assertThat(link.tell(TestPacket.ack(window)))
                .as("after credit for what was never sent")
                .isEmpty();
        assertThat(link.tell(TestPacket.ack(asked))).hasSize(asked + 1);
        assertThat(link.completions()).isEmpty();

        assertThat(link.awaitActivity()).isEqualTo(Duration.ofMillis(500));
        assertThat(link.drain().getLast()).hasToString("22 999");
        assertThat(link.completions()).containsExactly("1 SEND 256000");
    }

    @ParameterizedTest
    @ValueSource(longs = {1, 2, 3})
    void overABadLinkEachMessageArrivesWholeOrNotAtAll(long seed) throws IOException {
        int count = 60;
        int size = 5 * MTU;
        SimulatedHost host = bench.newHost();
        Program sender = new Program(SimulatedDevice.open(host), count * size, QueuePairOptions::unreliable);
        Program receiver = new Program(bench.device, count * size, QueuePairOptions::unreliable);
        sender.connect(bench.address, receiver.queuePair.number(), Attributes.none());
        receiver.connect(new InetSocketAddress(host.address(), 0), sender.queuePair.number(), Attributes.none());
        host.setFaults("loss=5%,reorder=2%,duplicate=2%,corrupt=2%,seed=" + seed);
        for (int id = 0; id < count; id++) {
            receiver.receive(id, id * size, size);
            sender.sends.send(id, sender.memory, (long) id * size, size - id).withImmediate(0x100 + id);
        }
        sender.sends.flush();

        bench.world.runFor(Duration.ofSeconds(1));

        assertThat(sender.completions()).hasSize(count).allMatch(each -> each.contains("SEND"));
        List<String> arrived = receiver.completions();
        assertThat(arrived).hasSizeBetween(count / 4, count - 1);
        int last = -1;
        for (int slot = 0; slot < arrived.size(); slot++) {
            String completion = arrived.get(slot);
            int id = Integer.parseInt(completion.substring(completion.length() - 2), 16);
            assertThat(completion).startsWith(slot + " RECEIVE_WITH_IMMEDIATE " + (size - id) + " ");
            assertThat(receiver.bytes(slot * size, size - id)).isEqualTo(sender.bytes(id * size, size - id));
            assertThat(id).isGreaterThan(last);
            last = id;
        }
    }
}
