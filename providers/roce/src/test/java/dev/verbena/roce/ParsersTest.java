package dev.verbena.roce;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.soft.net.Incoming;
import dev.verbena.soft.net.UdpAddress;
import java.lang.foreign.MemorySegment;
import java.math.BigInteger;
import java.net.InetAddress;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.SplittableRandom;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.constraints.IntRange;
import net.jqwik.api.constraints.LongRange;

/** The parsers of packets and management datagrams on any input. The package {@code wire} holds them to the standard. */
class ParsersTest {
    private static final UdpAddress HERE = new UdpAddress(InetAddress.getLoopbackAddress(), 4791);

    @Property(seed = "1", tries = 2000)
    void aPacketThatIsAcceptedLiesWithinItsDatagram(
            @ForAll Operation operation,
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
            assertThat(packet.operation()).isEqualTo(operation);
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
        assertThat(packet.asksForAck()).isEqualTo(above < 0);
    }

    @Property(seed = "3", tries = 300)
    void aMessageTakesAPsnForEachMtuAndAtLeastOne(
            @ForAll @LongRange(max = 1L << 32) long length, @ForAll @IntRange(min = 8, max = 12) int shift) {
        assertThat(Packet.countFor(length, 1 << shift)).isEqualTo(Math.max(1, Math.ceilDiv(length, 1 << shift)));
    }

    @Property(seed = "4", tries = 500)
    void onlyAWholeMessageWithAKnownHeaderParses(
            @ForAll Mad.Type type,
            @ForAll @IntRange(max = 255) int at,
            @ForAll @IntRange(min = 16, max = 255) int damage,
            @ForAll @IntRange(max = 300) int length) {
        byte[] bytes = new Mad(type, 1).memory().toArray(JAVA_BYTE);
        assertThat(Mad.parse(MemorySegment.ofArray(Arrays.copyOf(bytes, length))) != null)
                .isEqualTo(length == 256);
        bytes[at] ^= (byte) damage;
        assertThat(Mad.parse(MemorySegment.ofArray(bytes)) == null).isEqualTo(at < 4 || at == 16 || at == 17);
    }

    @Property(seed = "5", tries = 500)
    void aFieldIsItsOwnBitsAndNoOthers(@ForAll Field field, @ForAll long value, @ForAll long seed) {
        byte[] bytes = noise(256, seed);
        ByteBuffer.wrap(bytes).putInt(0, 0x01070203).putShort(16, (short) 0x10);
        Mad message = Mad.parse(MemorySegment.ofArray(bytes));
        int shift = (232 - field.offset) * 8 - field.skippedBits - field.bits;
        BigInteger mask = BigInteger.ONE.shiftLeft(field.bits).subtract(BigInteger.ONE);
        BigInteger before = new BigInteger(1, bytes);
        assertThat(message.getLong(field))
                .isEqualTo(before.shiftRight(shift).and(mask).longValue());
        assertThat(new BigInteger(1, message.set(field, value).memory().toArray(JAVA_BYTE)))
                .isEqualTo(before.andNot(mask.shiftLeft(shift))
                        .or(BigInteger.valueOf(value).and(mask).shiftLeft(shift)));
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
