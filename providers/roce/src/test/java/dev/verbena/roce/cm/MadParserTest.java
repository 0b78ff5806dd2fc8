package dev.verbena.roce.cm;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.assertj.core.api.Assertions.assertThat;

import java.lang.foreign.MemorySegment;
import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.SplittableRandom;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.constraints.IntRange;

/** The parser of MADs on any input. */
class MadParserTest {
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
    void aFieldIsItsOwnBitsAndNoOthers(@ForAll CmField field, @ForAll long value, @ForAll long seed) {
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

    private static byte[] noise(int length, long seed) {
        byte[] bytes = new byte[length];
        new SplittableRandom(seed).nextBytes(bytes);
        return bytes;
    }
}
