package dev.verbena.system.observing;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** A TCP segment of a pcap file. Reading a file checks every length, checksum and sequence number in it. */
@SuppressWarnings("ArrayRecordComponent")
record Packet(
        long nanos, InetSocketAddress from, InetSocketAddress to, int flags, int sequence, int ack, byte[] payload) {
    static final int FIN = 0x01;
    static final int SYN = 0x02;
    static final int RST = 0x04;
    static final int ACK = 0x10;

    private static final int TCP = 6;

    static List<Packet> readAll(Path file) throws IOException {
        ByteBuffer in = ByteBuffer.wrap(Files.readAllBytes(file));
        assertThat(in.getInt()).as("magic").isEqualTo(0xA1B23C4D);
        assertThat(in.getInt()).as("version").isEqualTo(0x0002_0004);
        assertThat(in.getLong()).isZero();
        int snapshotLength = in.getInt();
        assertThat(in.getInt()).as("link type").isEqualTo(101);
        List<Packet> packets = new ArrayList<>();
        while (in.hasRemaining()) {
            long nanos = in.getInt() * 1_000_000_000L + in.getInt();
            int length = in.getInt();
            assertThat(in.getInt()).isEqualTo(length).isLessThanOrEqualTo(snapshotLength);
            packets.add(parse(nanos, ByteBuffer.wrap(take(in, length))));
        }
        assertThat(packets).map(Packet::nanos).isSorted();
        checkNumbers(packets);
        return packets;
    }

    private static Packet parse(long nanos, ByteBuffer ip) throws IOException {
        boolean version4 = ip.get(0) == 0x45;
        if (version4) {
            assertThat((int) ip.getChar(2)).isEqualTo(ip.limit());
            assertThat((int) ip.get(9)).isEqualTo(TCP);
            assertChecksum(ip.slice(0, 20));
        } else {
            assertThat(ip.getInt(0)).isEqualTo(0x6000_0000);
            assertThat((int) ip.getChar(4)).isEqualTo(ip.limit() - 40);
            assertThat((int) ip.get(6)).isEqualTo(TCP);
        }
        ip.position(version4 ? 12 : 8);
        byte[] source = take(ip, version4 ? 4 : 16);
        byte[] destination = take(ip, source.length);
        ByteBuffer tcp = ip.slice();
        assertChecksum(ByteBuffer.allocate(2 * source.length + 8 + tcp.limit())
                .put(source)
                .put(destination)
                .putInt(tcp.limit())
                .putInt(TCP)
                .put(ip)
                .flip());
        int header = 4 * (tcp.getChar(12) >> 12);
        return new Packet(
                nanos,
                new InetSocketAddress(InetAddress.getByAddress(source), tcp.getChar(0)),
                new InetSocketAddress(InetAddress.getByAddress(destination), tcp.getChar(2)),
                tcp.get(13),
                tcp.getInt(4),
                tcp.getInt(8),
                take(tcp.position(header), tcp.limit() - header));
    }

    private static void assertChecksum(ByteBuffer covered) {
        long sum = 0;
        for (int i = 0; i < covered.limit(); i++) {
            sum += Byte.toUnsignedLong(covered.get(i)) * (i % 2 == 0 ? 256 : 1);
        }
        assertThat(sum % 0xFFFF).as("checksum").isZero();
    }

    private static void checkNumbers(List<Packet> packets) {
        Map<List<InetSocketAddress>, Integer> next = new HashMap<>();
        for (Packet packet : packets) {
            if (!packet.has(SYN)) {
                assertThat(packet.sequence).as("sequence").isEqualTo(next.get(List.of(packet.from, packet.to)));
            }
            if (packet.has(ACK)) {
                assertThat(packet.ack).as("acknowledgement").isEqualTo(next.get(List.of(packet.to, packet.from)));
            }
            int length = packet.payload.length + (packet.has(SYN | FIN) ? 1 : 0);
            next.put(List.of(packet.from, packet.to), packet.sequence + length);
            if (packet.flags == SYN) {
                // A refusal has no number to follow.
                packets.stream()
                        .filter(answer -> answer.from.equals(packet.to) && answer.ack == packet.sequence + 1)
                        .findFirst()
                        .ifPresent(answer -> next.put(List.of(packet.to, packet.from), answer.sequence));
            }
        }
    }

    private static byte[] take(ByteBuffer in, int length) {
        byte[] bytes = new byte[length];
        in.get(bytes);
        return bytes;
    }

    boolean has(int anyOf) {
        return (flags & anyOf) != 0;
    }

    /** Returns such as {@code > SYN} or {@code < 24}, where {@code >} leads to the server. */
    String describe(InetSocketAddress server) {
        String what = has(SYN) ? "SYN" : has(FIN) ? "FIN" : has(RST) ? "RST" : "ACK";
        return (to.equals(server) ? "> " : "< ") + (payload.length > 0 ? String.valueOf(payload.length) : what);
    }
}
