package dev.verbena.roce.wire;

import static dev.verbena.roce.wire.Bytes.NONE;
import static dev.verbena.roce.wire.Bytes.hex;
import static dev.verbena.roce.wire.Program.term;
import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.Access;
import dev.verbena.Attribute;
import dev.verbena.QueuePairState;
import dev.verbena.RemoteRegion;
import dev.verbena.testkit.fixture.ReferenceIcrc;
import dev.verbena.testkit.sim.Mailbox;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** The ICRC, and all else that a packet must pass before a queue pair sees it. */
class DroppedPacketsTest {
    @AutoClose
    private final SimulatedDevice bench = new SimulatedDevice();

    @ParameterizedTest
    @CsvSource({"0, e78571e1", "0x1234, 097de025"})
    void theKnownIcrcsPass(int id, String icrc) throws IOException {
        Mailbox sender = bench.world.addHost("192.0.2.1").bind(49152);
        String body = "0400ffff 00000011 80000001 61626364";
        assertThat(ReferenceIcrc.seal(hex(body + "00000000"), sender.localAddress(), bench.address, id))
                .isEqualTo(hex(body + icrc));
        sender.send(bench.address, id, hex(body + icrc));
        bench.world.settle();
        // Its queue pair is looked for only after the ICRC has passed.
        assertThat(drops()).isEqualTo(Map.of("misaddressed", 1L));
    }

    @Test
    void anyIpv4IdPassesAtAnyLength() throws IOException {
        ScriptedConnection link = bench.connect(term(Attribute.PATH_MTU, 4096));
        RemoteRegion grant = link.share(0, 4096, Access.REMOTE_WRITE);
        for (int psn = 0; psn <= 1024; psn++) {
            TestPacket write =
                    TestPacket.write(psn, grant, 0, new byte[4 * psn]).to(link.queuePair.number());
            link.offer(link.seal(write, 0xFFFF - 63 * psn));
        }
        assertThat(link.drain().getLast()).hasToString("ack 1024");
        assertThat(drops()).isEmpty();
    }

    @Test
    void overIpv6NoDifferencePassesForAnId() throws IOException {
        try (SimulatedDevice six = new SimulatedDevice("2001:db8::", 1 << 20)) {
            ScriptedConnection link = six.connect();
            TestPacket send = TestPacket.send(0, NONE);
            byte[] packet = link.seal(send.to(link.queuePair.number()), 0);
            InetSocketAddress four = bench.address;
            byte[] with = ReferenceIcrc.seal(packet.clone(), four, four, 1);
            byte[] without = ReferenceIcrc.seal(packet.clone(), four, four, 0);
            for (int at = 0; at < packet.length; at++) {
                packet[at] ^= (byte) (with[at] ^ without[at]);
            }
            link.offer(packet);
            link.assertWorks();
            assertThat(six.count("dropped.corrupt")).isOne();
        }
    }

    /** Whether a bit passes for part of an ID depends on its distance from it alone, so the longest packet covers all. */
    @ParameterizedTest
    @ValueSource(strings = {"192.0.2.", "2001:db8::"})
    void eachFlippedBitIsCaughtOrMasked(String network) throws IOException {
        try (SimulatedDevice own = new SimulatedDevice(network, 1 << 20)) {
            ScriptedConnection link = own.connect();
            byte[] packet = link.seal(TestPacket.of(0x0B, 0, new byte[20], Bytes.noise(4096, 1)), 0x4321);
            List<Integer> passed = new ArrayList<>();
            for (int at = 0; at < packet.length; at++) {
                long before = own.count("dropped.corrupt");
                for (int bit = 0; bit < 8; bit++) {
                    byte[] damaged = packet.clone();
                    damaged[at] ^= (byte) (1 << bit);
                    link.offer(damaged);
                }
                own.world.settle();
                if (own.count("dropped.corrupt") != before + 8) {
                    passed.add(at);
                }
            }
            assertThat(passed).as("the bytes with a bit that passed").containsExactly(4);
            assertThat(own.count("dropped.misaddressed")).isEqualTo(8);
        }
    }

    @Test
    void congestionMarksAndTheSourcePortDoNotMatter() throws IOException {
        ScriptedConnection link = new ScriptedConnection(bench, 64);
        Mailbox sender = bench.world.addHost("192.0.2.1").bind(0xC123);
        link.connect(new InetSocketAddress(sender.localAddress().getAddress(), 0), 7, term(Attribute.RETRIES, 0));
        link.receive(1, 0, 0);
        byte[] packet = Bytes.concat(TestPacket.send(0, NONE).to(link.queuePair.number()).bytes, new byte[4]);
        ReferenceIcrc.seal(packet, sender.localAddress(), bench.address, 9)[4] = (byte) 0xC0;
        sender.send(bench.address, 9, packet);
        bench.world.settle();
        assertThat(link.completions()).containsExactly("1 RECEIVE 0");
        assertThat(sender.isEmpty()).as("the ACK goes to the well-known port").isTrue();
    }

    @ParameterizedTest
    @CsvSource({
        "malformed, a version,                04 01 ffff 00000000 80000000",
        "malformed, more pad than payload,    04 30 ffff 00000000 80000000",
        "malformed, no whole words,           04 00 ffff 00000000 80000000 61",
        "malformed, a short RETH,             0a 00 ffff 00000000 80000000 0000000000000000 00000000",
        "malformed, no immediate data,        05 00 ffff 00000000 80000000",
        "malformed, a Read with payload,      0c 00 ffff 00000000 80000000 0000000000000000 0000000000000000 61626364",
        "malformed, an ACK with payload,      11 00 ffff 00000000 00000000 1f000000 61626364",
        "misaddressed, another partition,     04 00 8001 00000000 80000000",
        "misaddressed, a datagram,            64 00 ffff 00000000 00000000 00000000 00000001",
        "duplicates, an old ACK,              11 00 ffff 00000000 00ffffff 1f000000",
        "duplicates, an old fatal NAK,        11 00 ffff 00000000 00fffff0 62000000",
        "out_of_order, an ACK of nothing sent, 11 00 ffff 00000000 00000000 1f000000",
        "out_of_order, a NAK of nothing sent, 11 00 ffff 00000000 00000005 62000000"
    })
    void aBadPacketIsCountedAndCostsNothing(String cause, String what, String packet) throws IOException {
        ScriptedConnection link = bench.connect();
        assertThat(link.tell(new TestPacket(hex(packet)))).as(what).isEmpty();
        assertThat(drops()).isEqualTo(Map.of(cause, 1L));
        link.assertWorks();
    }

    @Test
    void unknownOpcodesAndImpossibleSizesAreMalformed() throws IOException {
        ScriptedConnection link = bench.connect();
        TestPacket[] unknown = IntStream.range(0x2C, 0x100)
                .filter(code -> code != 0x64 && code != 0x65)
                .mapToObj(code -> TestPacket.plain(code, 0, new byte[32]))
                .toArray(TestPacket[]::new);
        for (int length = 0; length < 16; length++) {
            link.offer(new byte[length]);
        }
        assertThat(link.tell(unknown)).isEmpty();
        assertThat(link.tell(TestPacket.send(0, new byte[4100]), TestPacket.send(0, new byte[8000])))
                .isEmpty();
        assertThat(drops()).isEqualTo(Map.of("malformed", unknown.length + 18L));
        link.assertWorks();
    }

    @Test
    void theWrongSenderNumberOrStateIsMisaddressed() throws IOException {
        ScriptedConnection link = bench.connect();
        ScriptedConnection unconnected = new ScriptedConnection(bench, 64);
        ScriptedConnection ended = bench.connect();
        ended.queuePair.modify(QueuePairState.ERROR);
        TestPacket send = TestPacket.send(0, NONE);
        unconnected.offer(unconnected.seal(send.to(link.queuePair.number()), 0));
        for (int number : new int[] {0, 1, 0xFFFFFF, link.queuePair.number() ^ 0x800000}) {
            link.offer(link.seal(send.to(number), 0));
        }
        assertThat(unconnected.tell(send)).isEmpty();
        assertThat(ended.tell(send)).isEmpty();
        assertThat(drops()).isEqualTo(Map.of("misaddressed", 7L));
        link.assertWorks();
    }

    private Map<String, Long> drops() {
        Map<String, Long> drops = new TreeMap<>();
        bench.device.counters().forEach((name, count) -> {
            if (name.startsWith("dropped.") && count > 0) {
                drops.put(name.substring("dropped.".length()), count);
            }
        });
        return drops;
    }
}
