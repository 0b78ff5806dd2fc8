package dev.verbena.soft.net;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.Objects;

/**
 * The pieces of one read or write: ranges of a staging buffer of its own, and of other memory. A device has one for each
 * direction, shared by all its connections, so that an idle connection holds no buffer.
 */
public final class IoVector {
    public static final int MAX_PIECES = 256;

    /** A shorter piece is likely to be a request or a reply, which its reader wants from the cache. */
    private static final int NON_TEMPORAL_FROM = 32 << 10;

    private final MemorySegment staging;
    private final ByteBuffer stagingView;
    private final MemorySegment[] memories = new MemorySegment[MAX_PIECES];
    private final long[] offsets = new long[MAX_PIECES];
    private final int[] lengths = new int[MAX_PIECES];
    private int pieces;
    private int length;
    private int staged;
    private boolean endsStaged;

    public IoVector(Arena arena, int stagingSize) {
        staging = arena.allocate(stagingSize, 64);
        stagingView = staging.asByteBuffer();
        Arrays.fill(memories, staging);
    }

    public void clear() {
        pieces = 0;
        length = 0;
        staged = 0;
        endsStaged = false;
    }

    /** Empties the vector, and leaves the first {@code kept} bytes of the staging buffer out of it. */
    public void clearAfter(int kept) {
        clear();
        staged = kept;
    }

    /** Appends the next {@code bytes} of the staging buffer, and returns where in it they start. */
    public int stage(int bytes) {
        int start = staged;
        Objects.checkFromIndexSize(start, bytes, stagingView.capacity());
        if (endsStaged) {
            lengths[pieces - 1] += bytes;
            length += bytes;
        } else {
            append(staging, start, bytes);
            endsStaged = true;
        }
        staged += bytes;
        return start;
    }

    /** Appends a range of other memory, which must be native. Only for a network that {@link Network#gathers}. */
    public void refer(MemorySegment memory, long offset, int bytes) {
        // The kernel will not make the JVM's checks.
        Objects.checkFromIndexSize(offset, bytes, memory.byteSize());
        if (!memory.scope().isAlive()) {
            throw new IllegalStateException("registered memory was freed while its region was open");
        }
        append(memory, offset, bytes);
        endsStaged = false;
    }

    private void append(MemorySegment memory, long offset, int bytes) {
        memories[pieces] = memory;
        offsets[pieces] = offset;
        lengths[pieces++] = bytes;
        length += bytes;
    }

    public MemorySegment staging() {
        return staging;
    }

    /** Returns a range of the staging buffer, as the one reused view of it. */
    public ByteBuffer stagingView(int offset, int bytes) {
        return stagingView.clear().position(offset).limit(offset + bytes);
    }

    public int stagingLeft() {
        return stagingView.capacity() - staged;
    }

    public int length() {
        return length;
    }

    public int pieces() {
        return pieces;
    }

    public MemorySegment memory(int piece) {
        return memories[piece];
    }

    public long offset(int piece) {
        return offsets[piece];
    }

    public int length(int piece) {
        return lengths[piece];
    }

    /** Copies {@code bytes} out, from byte {@code position} of the vector. */
    public void copyTo(int position, byte[] target, int targetOffset, int bytes) {
        for (int piece = 0; bytes > 0; piece++) {
            int step = Math.min(bytes, lengths[piece] - position);
            if (step > 0) {
                MemorySegment.copy(memories[piece], JAVA_BYTE, offsets[piece] + position, target, targetOffset, step);
                targetOffset += step;
                bytes -= step;
            }
            position = Math.max(0, position - lengths[piece]);
        }
    }

    /** The same into memory that another core will read. Long pieces bypass this core's cache. */
    public void copyTo(int position, MemorySegment target, long targetOffset, int bytes) {
        for (int piece = 0; bytes > 0; piece++) {
            int step = Math.min(bytes, lengths[piece] - position);
            if (step > 0) {
                if (lengths[piece] >= NON_TEMPORAL_FROM) {
                    NonTemporalCopy.copy(memories[piece], offsets[piece] + position, target, targetOffset, step);
                } else {
                    MemorySegment.copy(memories[piece], offsets[piece] + position, target, targetOffset, step);
                }
                targetOffset += step;
                bytes -= step;
            }
            position = Math.max(0, position - lengths[piece]);
        }
    }

    /** Copies {@code bytes} in, to byte {@code position} of the vector. */
    public void copyFrom(int position, MemorySegment source, long sourceOffset, int bytes) {
        for (int piece = 0; bytes > 0; piece++) {
            int step = Math.min(bytes, lengths[piece] - position);
            if (step > 0) {
                MemorySegment.copy(source, sourceOffset, memories[piece], offsets[piece] + position, step);
                sourceOffset += step;
                bytes -= step;
            }
            position = Math.max(0, position - lengths[piece]);
        }
    }

    /** Copies {@code bytes} in, from the start of the vector. */
    public void fillFrom(byte[] source, int sourceOffset, int bytes) {
        for (int piece = 0, step; bytes > 0; piece++, sourceOffset += step, bytes -= step) {
            step = Math.min(bytes, lengths[piece]);
            MemorySegment.copy(source, sourceOffset, memories[piece], JAVA_BYTE, offsets[piece], step);
        }
    }
}
