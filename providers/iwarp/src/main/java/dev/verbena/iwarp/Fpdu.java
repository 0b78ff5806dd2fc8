package dev.verbena.iwarp;

import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.nio.ByteOrder;

/**
 * The layout of an FPDU without markers (RFC 5044, 4.1), and of the DDP header that it starts with (RFC 5041, 4).
 *
 * <pre>
 * 0 ULPDU length   2 DDP control   3 RDMAP control
 * tagged:     4 STag                8 tagged offset                 16 payload
 * untagged:   4 STag to invalidate  8 queue   12 MSN   16 offset    20 payload
 * then padding to a multiple of 4, and a CRC, whose place is there even when it is off
 * </pre>
 */
final class Fpdu {
    static final ValueLayout.OfInt INT = ValueLayout.JAVA_INT_UNALIGNED.withOrder(ByteOrder.BIG_ENDIAN);
    static final ValueLayout.OfLong LONG = ValueLayout.JAVA_LONG_UNALIGNED.withOrder(ByteOrder.BIG_ENDIAN);
    static final ValueLayout.OfInt CRC = ValueLayout.JAVA_INT_UNALIGNED.withOrder(ByteOrder.LITTLE_ENDIAN);

    static final int LENGTH_BYTES = 2;
    static final int CRC_BYTES = 4;
    static final int MAX_TRAILER = 3 + CRC_BYTES;
    static final int TAGGED_HEADER = 16;
    static final int UNTAGGED_HEADER = 20;

    /** Whole cache lines that keep a ULPDU within the 64,768 bytes of RFC 5044, 3. */
    static final int MAX_PAYLOAD = 64_704;

    // The two control bytes, as one big-endian value.
    static final int TAGGED = 0x8000;
    static final int LAST = 0x4000;
    static final int DDP_VERSION_MASK = 0x0300;
    static final int DDP_VERSION = 0x0100;
    static final int RDMAP_VERSION_MASK = 0x00C0;
    static final int RDMAP_VERSION = 0x0040;
    static final int OPCODE_MASK = 0x000F;

    private Fpdu() {}

    /** Returns the size of the whole FPDU around a ULPDU. */
    static int sizeOf(int ulpduLength) {
        return ((LENGTH_BYTES + ulpduLength + 3) & ~3) + CRC_BYTES;
    }

    /** Returns the size of the padding and CRC after a payload. Both headers are multiples of 4. */
    static int trailerAfter(int payload) {
        return (-payload & 3) + CRC_BYTES;
    }

    static void writeTagged(MemorySegment out, int at, int opcode, boolean last, int payload, int key, long offset) {
        out.set(INT, at, firstWord(TAGGED_HEADER + payload, TAGGED | opcode, last));
        out.set(INT, at + 4L, key);
        out.set(LONG, at + 8L, offset);
    }

    static void writeUntagged(
            MemorySegment out, int at, int opcode, boolean last, int payload, int key, int msn, long offset) {
        out.set(INT, at, firstWord(UNTAGGED_HEADER + payload, opcode, last));
        out.set(INT, at + 4L, key);
        out.set(INT, at + 8L, Rdmap.queueOf(opcode));
        out.set(INT, at + 12L, msn);
        out.set(INT, at + 16L, (int) offset);
    }

    private static int firstWord(int headerAndPayload, int control, boolean last) {
        return (headerAndPayload - LENGTH_BYTES) << 16 | control | DDP_VERSION | RDMAP_VERSION | (last ? LAST : 0);
    }
}
