package dev.verbena.soft.shm;

import java.lang.foreign.MemorySegment;
import java.lang.invoke.VarHandle;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;

/**
 * The aligned 64-bit words of a connection's memory. Thread-safe.
 *
 * <p>Each access is one load or store, and a fence. A {@code VarHandle} on the segment would compile to the same in the end, but is many times slower until
 * then, and a program's first seconds are spent there.
 */
final class SharedWords {
    private final ByteBuffer memory;

    SharedWords(MemorySegment segment) {
        memory = segment.asByteBuffer().order(ByteOrder.nativeOrder());
    }

    long getAcquire(long offset) {
        long value = memory.getLong((int) offset);
        VarHandle.acquireFence();
        return value;
    }

    void setRelease(long offset, long value) {
        VarHandle.releaseFence();
        memory.putLong((int) offset, value);
    }
}
