package dev.verbena.testkit.suite;

import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.Region;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.SplittableRandom;

/** Test data, and assertions on memory. */
final class Bytes {
    static final int KIB = 1 << 10;
    static final int MIB = 1 << 20;
    static final long GIB = 1L << 30;

    private static final byte CANARY = (byte) 0xC5;
    private static final MemorySegment CANARIES =
            MemorySegment.ofArray(new byte[64 * KIB]).fill(CANARY);

    private Bytes() {}

    static byte[] array(int length, long seed) {
        byte[] bytes = new byte[length];
        new SplittableRandom(seed).nextBytes(bytes);
        return bytes;
    }

    static MemorySegment random(int length, long seed) {
        return MemorySegment.ofArray(array(length, seed));
    }

    static MemorySegment blank(int length) {
        return paint(MemorySegment.ofArray(new byte[length]));
    }

    static MemorySegment scramble(MemorySegment memory, long seed) {
        MemorySegment block = random((int) Math.min(memory.byteSize(), 4 * MIB + 1), seed);
        for (long at = 0; at < memory.byteSize(); at += block.byteSize()) {
            MemorySegment.copy(block, 0, memory, at, Math.min(block.byteSize(), memory.byteSize() - at));
        }
        return memory;
    }

    /** Fills memory with the canary that {@link #assertUntouched} looks for. */
    static MemorySegment paint(MemorySegment memory) {
        return memory.fill(CANARY);
    }

    static void assertSameBytes(MemorySegment actual, MemorySegment expected) {
        assertThat(actual.mismatch(expected))
                .as("the first difference in %d bytes", expected.byteSize())
                .isEqualTo(-1);
    }

    static void assertUntouched(MemorySegment memory) {
        for (long at = 0; at < memory.byteSize(); at += CANARIES.byteSize()) {
            long length = Math.min(CANARIES.byteSize(), memory.byteSize() - at);
            assertThat(memory.asSlice(at, length).mismatch(CANARIES.asSlice(0, length)))
                    .as("the first overwritten canary from offset %d", at)
                    .isEqualTo(-1);
        }
    }

    /** Asserts that a painted region holds {@code expected} at {@code offset}, and that nothing else changed. */
    static void assertHoldsOnly(Region region, long offset, MemorySegment expected) {
        MemorySegment memory = region.segment();
        assertSameBytes(memory.asSlice(offset, expected.byteSize()), expected);
        assertUntouched(memory.asSlice(0, offset));
        assertUntouched(memory.asSlice(offset + expected.byteSize()));
    }

    /** Asserts that private data is what was sent, but for the zeros that a fabric may add. */
    static void assertPadded(byte[] actual, byte[] sent) {
        assertThat(actual).isEqualTo(Arrays.copyOf(sent, Math.max(sent.length, actual.length)));
    }
}
