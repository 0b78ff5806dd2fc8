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

    private final MemorySegment staging;
    private final ByteBuffer stagingView;
    private final MemorySegment[] memories = new MemorySegment[MAX_PIECES];
    private final long[] offsets = new long[MAX_PIECES];
    private final int[] lengths = new int[MAX_PIECES];
    private int pieces;
    private int length;
    private int staged;
    private boolean endsStaged;

    // What seek has found: the piece, the position at which it starts, and the offset in its memory.
    private int currentPiece;
    private int currentStart;
    private long currentOffset;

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
        currentPiece = 0;
        currentStart = 0;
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

    /**
     * Finds byte {@code position} of the vector, which then lies at {@link #currentOffset} in the memory of {@link #currentPiece}. Returns how many
     * of the {@code most} bytes from there on lie in that piece. The search goes on from the last, so one pass over the vector takes linear time.
     */
    public int seek(int position, int most) {
        Objects.checkIndex(position, length);
        if (position < currentStart) {
            currentPiece = 0;
            currentStart = 0;
        }
        while (position - currentStart >= lengths[currentPiece]) {
            currentStart += lengths[currentPiece++];
        }
        int skipped = position - currentStart;
        currentOffset = offsets[currentPiece] + skipped;
        return Math.min(most, lengths[currentPiece] - skipped);
    }

    public int currentPiece() {
        return currentPiece;
    }

    public long currentOffset() {
        return currentOffset;
    }

    /** Copies {@code bytes} out, from byte {@code position} of the vector. */
    public void copyTo(int position, byte[] target, int targetOffset, int bytes) {
        for (int done = 0, step; done < bytes; done += step) {
            step = seek(position + done, bytes - done);
            MemorySegment.copy(memories[currentPiece], JAVA_BYTE, currentOffset, target, targetOffset + done, step);
        }
    }

    /** Copies {@code bytes} in, to byte {@code position} of the vector. */
    public void copyFrom(int position, MemorySegment source, long sourceOffset, int bytes) {
        for (int done = 0, step; done < bytes; done += step) {
            step = seek(position + done, bytes - done);
            MemorySegment.copy(source, sourceOffset + done, memories[currentPiece], currentOffset, step);
        }
    }

    /** Copies {@code bytes} in, from the start of the vector. */
    public void fillFrom(byte[] source, int sourceOffset, int bytes) {
        for (int done = 0, step; done < bytes; done += step) {
            step = seek(done, bytes - done);
            MemorySegment.copy(source, sourceOffset + done, memories[currentPiece], JAVA_BYTE, currentOffset, step);
        }
    }
}
