package dev.verbena.ipoib;

import static dev.verbena.ipoib.Packets.checksum;
import static dev.verbena.ipoib.Packets.hex;
import static dev.verbena.ipoib.Packets.packet;
import static org.assertj.core.api.Assertions.assertThat;

import com.code_intelligence.jazzer.junit.FuzzTest;
import dev.verbena.ipoib.wire.ArpNdMessage;
import dev.verbena.ipoib.wire.Fragmenter;
import dev.verbena.ipoib.wire.Icmp;
import dev.verbena.ipoib.wire.IpAddress;
import dev.verbena.ipoib.wire.IpPacket;
import dev.verbena.ipoib.wire.MembershipReports;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.SplittableRandom;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.provider.MethodSource;

/** Any bytes at all. A build runs the seeds, the saved findings and seeded mutations; {@code scripts/fuzz} searches. */
class ParsersFuzzTest {
    /** The least that a link has: RoCE's 256 bytes, without the frame's header. */
    private static final int MTU = 252;

    /** The input is what follows a frame's header. It meets all that reads a packet, from the fabric or from the host. */
    @MethodSource("payloads")
    @FuzzTest
    void ipoibFrame(byte[] input) {
        var _ = ArpNdMessage.fromArp(input);
        IpPacket packet = new IpPacket();
        if (!packet.wrap(MemorySegment.ofArray(input), 0, input.length)) {
            return;
        }
        if (ArpNdMessage.isDiscovery(packet)) {
            var _ = ArpNdMessage.fromDiscovery(withItsChecksum(Arrays.copyOf(input, packet.length())));
        }
        new MembershipReports((group, _) -> assertThat(group.isMulticast()).isTrue()).read(packet);
        if (Icmp.mayAnswer(packet)) {
            byte[] error = Icmp.tooBig(packet, packet.destination(new IpAddress()), MTU);
            assertThat(Icmp.mayAnswer(whole(error)))
                    .as("an error about an error")
                    .isFalse();
        }
        if (packet.length() > MTU && packet.mayBeFragmented()) {
            assertFragmentsEndAsItDoes(packet, input);
        }
    }

    /** No search would get past a checksum. */
    private static IpPacket withItsChecksum(byte[] bytes) {
        if (bytes.length >= 44) {
            ByteBuffer.wrap(bytes)
                    .putChar(42, '\0')
                    .putChar(42, checksum(bytes, 8, bytes.length, 58 + bytes.length - 40));
        }
        return whole(bytes);
    }

    private static IpPacket whole(byte[] bytes) {
        IpPacket packet = new IpPacket();
        assertThat(packet.wrap(MemorySegment.ofArray(bytes), 0, bytes.length)).isTrue();
        assertThat(packet.length()).isEqualTo(bytes.length);
        return packet;
    }

    private static void assertFragmentsEndAsItDoes(IpPacket packet, byte[] bytes) {
        Fragmenter fragments = new Fragmenter(1);
        byte[] piece;
        int count = 0;
        do {
            piece = new byte[MTU];
            piece = Arrays.copyOf(piece, fragments.next(packet, MTU, MemorySegment.ofArray(piece), 0));
            assertThat(whole(piece).isIpv6()).isEqualTo(packet.isIpv6());
            assertThat(++count).isLessThan(packet.length() / 8);
        } while (fragments.hasMore(packet));
        assertThat(piece[piece.length - 1]).isEqualTo(bytes[packet.length() - 1]);
    }

    static Stream<byte[]> payloads() {
        String hardware = "80000011 20010db8 00000000 00000000 00000102";
        String target = "fd000000 00000000 00000000 00000001";
        byte[] mayBeCut = packet("10.0.0.2", "10.0.0.1", 600);
        mayBeCut[6] = 0;
        return Stream.of(
                hex("00200800 14040001" + hardware + "0a000002" + "00".repeat(20) + "0a000001"),
                packet("fd00::2", "fd00::1", 58, hex("87000000 00000000" + target + "01030000" + hardware)),
                packet("fd00::2", "fd00::1", 58, hex("88000000 60000000" + target + "02030000" + hardware)),
                packet(
                        "10.0.0.2",
                        "224.0.0.22",
                        2,
                        hex("22000000 00000002 05000001 ef010203 0a000009 04000000 ef010204")),
                packet(
                        "fd00::2",
                        "ff02::16",
                        0,
                        hex("3a000502 00000100 8f000000 00000001 04000000 ff02" + "00".repeat(14))),
                packet("fd00::2", "fd00::1", 600),
                mayBeCut);
    }

    @Test
    void seededMutations() {
        SplittableRandom random = new SplittableRandom(4391);
        for (int round = 0; round < 300; round++) {
            payloads().forEach(seed -> {
                random.ints(random.nextInt(1, 4), 0, Math.min(seed.length, 80))
                        .forEach(at -> seed[at] = (byte) (random.nextBoolean() ? random.nextInt() : random.nextInt(3)));
                ipoibFrame(seed);
            });
        }
    }
}
