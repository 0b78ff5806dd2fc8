package dev.verbena.roce.wire;

import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.soft.net.Incoming;
import dev.verbena.soft.net.UdpAddress;
import java.lang.foreign.MemorySegment;
import java.net.InetAddress;
import java.nio.ByteBuffer;
import java.util.SplittableRandom;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.constraints.IntRange;
import net.jqwik.api.constraints.LongRange;

/** The parser of packets on any input. {@link PacketBytesTest} holds it to the standard. */
class PacketParserTest {
    private static final UdpAddress HERE = new UdpAddress(InetAddress.getLoopbackAddress(), 4791);

    @Property(seed = "1", tries = 2000)
    void aPacketThatIsAcceptedLiesWithinItsDatagram(
            @ForAll BthOpcode operation,
            @ForAll @IntRange(max = 15) int flags,
            @ForAll @IntRange(min = 4, max = 1045) int words,
            @ForAll @IntRange(max = 9) int start) {
        byte[] bytes = noise(start + 4 * words, words);
        bytes[start] = (byte) operation.code;
        bytes[start + 1] = (byte) (flags << 4);
        Packet packet = new Packet();
        int payload = 4 * words - operation.headerBytes - flags % 4 - 4;
        boolean fits = payload == 0 || (payload > 0 && payload <= 4096 && operation.hasPayload());
        assertThat(packet.wrap(datagram(bytes, start))).isEqualTo(fits);
        if (fits) {
            assertThat(packet.opcode()).isEqualTo(operation);
            assertThat(packet.payloadOffset() + packet.payloadLength()).isEqualTo(bytes.length - 4 - flags % 4);
            assertThat(packet.isSolicited()).isEqualTo(flags >= 8);
        }
    }

    @Property(seed = "2", tries = 500)
    void aPsnIsTheNearestCountWithItsLowBits(
            @ForAll @LongRange(max = 1L << 50) long reference,
            @ForAll @IntRange(min = -(1 << 23), max = (1 << 23) - 1) int distance,
            @ForAll byte above) {
        byte[] bytes = new byte[16];
        ByteBuffer.wrap(bytes).putInt(8, (int) (reference + distance)).put(8, above);
        Packet packet = new Packet();
        assertThat(packet.wrap(datagram(bytes, 0))).isTrue();
        assertThat(packet.psnNear(reference)).isEqualTo(reference + distance);
        assertThat(packet.ackReq()).isEqualTo(above < 0);
    }

    @Property(seed = "3", tries = 300)
    void aMessageTakesAPsnForEachMtuAndAtLeastOne(
            @ForAll @LongRange(max = 1L << 32) long length, @ForAll @IntRange(min = 8, max = 12) int shift) {
        assertThat(Packet.psnCount(length, 1 << shift)).isEqualTo(Math.max(1, Math.ceilDiv(length, 1 << shift)));
    }

    private static Incoming datagram(byte[] bytes, int start) {
        return new Incoming(MemorySegment.ofArray(bytes), HERE).set(HERE, start, bytes.length - start, 0);
    }

    private static byte[] noise(int length, long seed) {
        byte[] bytes = new byte[length];
        new SplittableRandom(seed).nextBytes(bytes);
        return bytes;
    }
}
