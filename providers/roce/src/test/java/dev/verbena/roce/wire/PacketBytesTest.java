package dev.verbena.roce.wire;

import static dev.verbena.roce.wire.Bytes.hex;
import static dev.verbena.roce.wire.Program.term;
import static dev.verbena.roce.wire.ScriptedConnection.PEERS_REGION;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.Access;
import dev.verbena.Attribute;
import dev.verbena.Grant;
import dev.verbena.RemoteRegion;
import java.io.IOException;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** Every opcode of a reliable connection, byte for byte, in both directions. */
class PacketBytesTest {
    /** A full packet's payload. */
    private static final String FULL = "5a".repeat(256);

    private static final String THERE = "1122334455660008 81828384";

    @AutoClose
    private final SimulatedDevice bench = new SimulatedDevice();

    private ScriptedConnection link;

    @BeforeEach
    void connect() throws IOException {
        link = bench.connect(term(Attribute.SEND_PSN, 0x123451).with(Attribute.RECEIVE_PSN, 0x654321));
    }

    @Test
    void sendsLeave() {
        link.put(0, hex(FULL + FULL + "616263"));
        link.sends.send(1, link.memory, 0, 0);
        link.sends.send(2, link.memory, 512, 1).solicited();
        link.sends.send(3, link.memory, 512, 2).withImmediate(0x01020304);
        link.sends.send(4, link.memory, 512, 3).invalidating(PEERS_REGION);
        link.sends.send(5, link.memory, 0, 513).solicited();
        link.sends.send(6, link.memory, 256, 257).withImmediate(0x01020304);
        link.sends.send(7, link.memory, 256, 257).invalidating(PEERS_REGION);
        assertBytes(
                link.flush(),
                "04 00 ffff 00abcdef 80123451",
                "04 b0 ffff 00abcdef 80123452 61000000",
                "05 20 ffff 00abcdef 80123453 01020304 61620000",
                "17 10 ffff 00abcdef 80123454 81828384 61626300",
                "00 00 ffff 00abcdef 00123455" + FULL,
                "01 00 ffff 00abcdef 00123456" + FULL,
                "02 b0 ffff 00abcdef 80123457 61000000",
                "00 00 ffff 00abcdef 00123458" + FULL,
                "03 30 ffff 00abcdef 80123459 01020304 61000000",
                "00 00 ffff 00abcdef 0012345a" + FULL,
                "16 30 ffff 00abcdef 8012345b 81828384 61000000");
        assertThat(link.completions()).as("before the ACK").isEmpty();
        tell("11 00 ffff 00000000 0012345b 1f000007");
        assertThat(link.completions()).hasSize(7).startsWith("1 SEND 0").endsWith("7 SEND_WITH_INVALIDATE 257");
    }

    @Test
    void writesLeave() {
        link.put(0, hex(FULL + FULL + "616263"));
        link.sends.write(1, link.memory, 512, 3, PEERS_REGION, 8);
        link.sends
                .write(2, link.memory, 0, 0, PEERS_REGION, 8)
                .withImmediate(0x01020304)
                .solicited();
        link.sends.write(3, link.memory, 0, 514, PEERS_REGION, 8);
        link.sends.write(4, link.memory, 0, 512, PEERS_REGION, 8).withImmediate(0x01020304);
        assertBytes(
                link.flush(),
                "0a 10 ffff 00abcdef 80123451" + THERE + "00000003 61626300",
                "0b 80 ffff 00abcdef 80123452" + THERE + "00000000 01020304",
                "06 00 ffff 00abcdef 00123453" + THERE + "00000202" + FULL,
                "07 00 ffff 00abcdef 00123454" + FULL,
                "08 20 ffff 00abcdef 80123455 61620000",
                "06 00 ffff 00abcdef 00123456" + THERE + "00000200" + FULL,
                "09 00 ffff 00abcdef 80123457 01020304" + FULL);
    }

    @Test
    void readsAndAtomicsLeaveAndTakeTheirResponses() {
        link.sends.read(1, link.memory, 0, 513, PEERS_REGION, 8);
        link.sends.read(2, link.memory, 1024, 2, PEERS_REGION, 8);
        link.sends.fetchAndAdd(3, link.memory, 2048, PEERS_REGION, 8, 0x0102030405060708L);
        link.sends.compareAndSwap(4, link.memory, 2056, PEERS_REGION, 8, 0xC0, 0x50);
        assertBytes(
                link.flush(),
                "0c 00 ffff 00abcdef 80123451" + THERE + "00000201",
                "0c 00 ffff 00abcdef 80123454" + THERE + "00000002",
                "14 00 ffff 00abcdef 80123455" + THERE + "0102030405060708 0000000000000000",
                "13 00 ffff 00abcdef 80123456" + THERE + "0000000000000050 00000000000000c0");
        assertBytes(tell(
                "0d 00 ffff 00000000 00123451 1f000001" + FULL,
                "0e 00 ffff 00000000 00123452" + FULL,
                "0f 30 ffff 00000000 00123453 1f000001 61000000",
                "10 20 ffff 00000000 00123454 1f000002 62630000",
                "12 00 ffff 00000000 00123455 1f000003 0102030405060708",
                "12 00 ffff 00000000 00123456 1f000004 00000000000000c0"));
        assertThat(link.completions())
                .containsExactly("1 READ 513", "2 READ 2", "3 FETCH_AND_ADD 8", "4 COMPARE_AND_SWAP 8");
        assertThat(List.of(link.word(2048), link.word(2056))).containsExactly(0x0102030405060708L, 0xC0L);
        link.expectAt(0, hex(FULL + FULL + "61"));
        link.expectAt(1024, hex("6263"));
        link.excuse(2048, 16);
        link.assertMemory();
    }

    @Test
    void sendsArrive() throws IOException {
        Grant one = link.queuePair.share(link.memory, 0, 8, Access.REMOTE_READ);
        Grant two = link.queuePair.share(link.memory, 0, 8, Access.REMOTE_READ);
        for (int id = 0; id < 6; id++) {
            link.receive(id, id * 1024, 1024);
        }
        assertBytes(
                tell(
                        "04 30 ffff 00000000 00654321 61000000",
                        "05 60 7fff 00000000 00654322 01020304 61620000",
                        "17 00 ffff 00000000 00654323 %08x"
                                .formatted(one.remote().key()),
                        "00 00 ffff 00000000 00654324" + FULL,
                        "01 00 ffff 00000000 00654325" + FULL,
                        "02 90 ffff 00000000 00654326 61626300",
                        "00 00 ffff 00000000 00654327" + FULL,
                        "03 00 ffff 00000000 00654328 01020304 61626364",
                        "00 00 ffff 00000000 00654329" + FULL,
                        "16 30 ffff 00000000 8065432a %08x 61000000"
                                .formatted(two.remote().key())),
                "11 00 ffff 00abcdef 0065432a 1f000006");
        assertThat(link.completions())
                .containsExactly(
                        "0 RECEIVE 1",
                        "1 RECEIVE_WITH_IMMEDIATE 2 1020304",
                        "2 RECEIVE_WITH_INVALIDATE 0 %x".formatted(one.remote().key()),
                        "3 RECEIVE 515",
                        "4 RECEIVE_WITH_IMMEDIATE 260 1020304",
                        "5 RECEIVE_WITH_INVALIDATE 257 %x"
                                .formatted(two.remote().key()));
        assertThat(one.isValid() || two.isValid()).isFalse();
        String[] contents = {"61", "6162", "", FULL + FULL + "616263", FULL + "61626364", FULL + "61"};
        for (int id = 0; id < contents.length; id++) {
            link.expectAt(id * 1024, hex(contents[id]));
        }
        link.assertMemory();
    }

    @Test
    void writesArrive() throws IOException {
        RemoteRegion grant = link.share(100, 4096, Access.REMOTE_WRITE);
        link.receive(1, 8192, 16);
        link.receive(2, 8192, 0);
        assertBytes(
                tell(
                        "0a 10 ffff 00000000 00654321" + at(grant, 1) + "00000003 61626300",
                        "0b 00 ffff 00000000 00654322 0000000000000000 00000000 00000000 01020304",
                        "06 00 ffff 00000000 00654323" + at(grant, 1000) + "00000201" + FULL,
                        "07 00 ffff 00000000 00654324" + FULL,
                        "08 30 ffff 00000000 00654325 61000000",
                        "06 00 ffff 00000000 00654326" + at(grant, 3584) + "00000200" + FULL,
                        "09 00 ffff 00000000 80654327 05060708" + FULL),
                "11 00 ffff 00abcdef 00654327 1f000004");
        assertThat(link.completions())
                .containsExactly(
                        "1 RECEIVE_WRITE_WITH_IMMEDIATE 0 1020304", "2 RECEIVE_WRITE_WITH_IMMEDIATE 512 5060708");
        link.expectAt(101, hex("616263"));
        link.expectAt(1100, hex(FULL + FULL + "61"));
        link.expectAt(3684, hex(FULL + FULL));
        link.assertMemory();
    }

    @Test
    void readsAndAtomicsAreAnswered() throws IOException {
        RemoteRegion grant = link.share(0, 1032, Access.REMOTE_READ, Access.REMOTE_ATOMIC);
        link.put(0, hex(FULL + FULL + "616263"));
        link.memory.segment().set(JAVA_LONG, 1024, 0x01020304050607FFL);
        assertBytes(
                tell(
                        "0c 00 ffff 00000000 80654321" + at(grant, 0) + "00000201",
                        "0c 00 ffff 00000000 80654324" + at(grant, 513) + "00000002",
                        "0c 00 ffff 00000000 80654325 0000000000000000 00000000 00000000",
                        "14 00 ffff 00000000 80654326" + at(grant, 1024) + "0000000000000001 ffffffffffffffff",
                        "13 00 ffff 00000000 80654327" + at(grant, 1024) + "0000000000000007 0000000000000001",
                        "13 00 ffff 00000000 80654328" + at(grant, 1024) + "0000000000000009 0102030405060800"),
                "0d 00 ffff 00abcdef 00654321 1f000001" + FULL,
                "0e 00 ffff 00abcdef 00654322" + FULL,
                "0f 30 ffff 00abcdef 00654323 1f000001 61000000",
                "10 20 ffff 00abcdef 00654324 1f000002 62630000",
                "10 00 ffff 00abcdef 00654325 1f000003",
                "12 00 ffff 00abcdef 00654326 1f000004 01020304050607ff",
                "12 00 ffff 00abcdef 00654327 1f000005 0102030405060800",
                "12 00 ffff 00abcdef 00654328 1f000006 0102030405060800");
        assertThat(link.word(1024)).isEqualTo(9);
    }

    @Test
    void naksLeave() {
        assertBytes(tell("04 00 ffff 00000000 80654322"), "11 00 ffff 00abcdef 00654321 60000000");
        assertBytes(tell("04 00 ffff 00000000 80654321"), "11 00 ffff 00abcdef 00654321 2c000000");
        assertBytes(tell("02 00 ffff 00000000 80654321 61626364"), "11 00 ffff 00abcdef 00654321 61000000");
    }

    private static String at(RemoteRegion grant, int offset) {
        return "%016x %08x".formatted(grant.address() + offset, grant.key());
    }

    private List<TestPacket> tell(String... packets) {
        return link.tell(
                Stream.of(packets).map(each -> new TestPacket(hex(each))).toArray(TestPacket[]::new));
    }

    private static void assertBytes(List<TestPacket> frames, String... expected) {
        assertThat(frames.stream().map(frame -> hex(frame.bytes)).toList())
                .isEqualTo(
                        Stream.of(expected).map(each -> each.replace(" ", "")).toList());
    }
}
