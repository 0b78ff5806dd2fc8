package dev.verbena.guard;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import java.lang.foreign.MemorySegment;
import java.util.HexFormat;
import org.jspecify.annotations.Nullable;

/** Shows damaged bytes, as hexadecimal and never as text. */
final class Damage {
    private static final int BYTES_SHOWN = 16;

    private Damage() {}

    /**
     * Describes where two ranges of one length differ, or returns null if they do not.
     *
     * @param origin the offset to give for the first byte
     */
    static @Nullable String between(MemorySegment expected, MemorySegment found, long origin) {
        long first = expected.mismatch(found);
        if (first < 0) {
            return null;
        }
        long last = found.byteSize() - 1;
        while (last > first && expected.get(JAVA_BYTE, last) == found.get(JAVA_BYTE, last)) {
            last--;
        }
        long length = last - first + 1;
        return range(origin + first, length) + ": found " + hex(found.asSlice(first, length)) + " in place of "
                + hex(expected.asSlice(first, length));
    }

    static String range(long offset, long length) {
        return length == 1 ? "at offset " + offset : "at offsets " + offset + " to " + (offset + length - 1);
    }

    private static String hex(MemorySegment bytes) {
        long shown = Math.min(bytes.byteSize(), BYTES_SHOWN);
        return '['
                + HexFormat.ofDelimiter(" ").formatHex(bytes.asSlice(0, shown).toArray(JAVA_BYTE))
                + (shown < bytes.byteSize() ? " ...]" : "]");
    }
}
