package dev.verbena.testkit.suite;

import java.lang.foreign.MemorySegment;
import java.util.SplittableRandom;

/** Test data. */
final class Bytes {
    private static final int BLOCK = (4 << 20) + 1;
    private static final byte CANARY = (byte) 0xC5;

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
        MemorySegment block = random((int) Math.min(memory.byteSize(), BLOCK), seed);
        for (long at = 0; at < memory.byteSize(); at += block.byteSize()) {
            MemorySegment.copy(block, 0, memory, at, Math.min(block.byteSize(), memory.byteSize() - at));
        }
        return memory;
    }

    /** Fills memory with the canary that {@link SuiteAssertions#assertUntouched} looks for. */
    static MemorySegment paint(MemorySegment memory) {
        return memory.fill(CANARY);
    }
}
