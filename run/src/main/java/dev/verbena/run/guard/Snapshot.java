package dev.verbena.run.guard;

import static dev.verbena.rdmacore.ffi.StructMember.MEMORY;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.zip.CRC32C;
import org.jspecify.annotations.Nullable;

/** What a range held when it was posted. Its start is kept as it was, and the rest as a checksum. */
final class Snapshot {
    static final int KEPT = 1024;

    /** Bounds the time that a post takes. */
    private static final long WATCHED = 16 << 20;

    private static final int SHOWN = 8;

    private final Range range;
    private final byte[] kept;
    private final long sum;

    /** {@code scratch} is any buffer that no other thread uses meanwhile. */
    Snapshot(Range range, byte[] scratch) {
        this.range = range;
        kept = start();
        sum = sumOfRest(scratch);
    }

    private byte[] start() {
        return MEMORY.asSlice(range.start(), Math.min(range.length(), KEPT)).toArray(JAVA_BYTE);
    }

    /** The memory may be gone, and the JVM survives that in a copy, but not in its code for checksums. */
    private long sumOfRest(byte[] scratch) {
        CRC32C checksum = new CRC32C();
        long end = Math.min(range.length(), WATCHED);
        for (long at = KEPT; at < end; at += scratch.length) {
            int count = (int) Math.min(scratch.length, end - at);
            MemorySegment.copy(MEMORY, JAVA_BYTE, range.start() + at, scratch, 0, count);
            checksum.update(scratch, 0, count);
        }
        return checksum.getValue();
    }

    /** Says how it has changed from an offset on, or returns null. */
    @Nullable
    String changeFrom(long offset, byte[] scratch) {
        int from = (int) Math.min(offset, kept.length);
        byte[] now = start();
        int mismatch = Arrays.mismatch(kept, from, kept.length, now, from, kept.length);
        if (mismatch < 0) {
            return sumOfRest(scratch) == sum ? null : "beyond offset " + KEPT;
        }
        int at = from + mismatch;
        int end = Math.min(at + SHOWN, kept.length);
        HexFormat hex = HexFormat.ofDelimiter(" ");
        return "at offset " + at + ", from [" + hex.formatHex(kept, at, end) + "] to [" + hex.formatHex(now, at, end)
                + ']';
    }
}
