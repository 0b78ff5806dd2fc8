package dev.verbena.nfs.xdr;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.nio.ByteOrder;

/** Decodes a message. Each length is checked against what is there before anything is allocated. */
public final class XdrReader {
    static final ValueLayout.OfInt INT = ValueLayout.JAVA_INT_UNALIGNED.withOrder(ByteOrder.BIG_ENDIAN);
    static final ValueLayout.OfLong LONG = ValueLayout.JAVA_LONG_UNALIGNED.withOrder(ByteOrder.BIG_ENDIAN);

    private final MemorySegment bytes;
    private int position;

    public XdrReader(MemorySegment bytes) {
        this.bytes = bytes;
    }

    public XdrReader(byte[] bytes) {
        this(MemorySegment.ofArray(bytes));
    }

    public static long padded(long length) {
        return (length + 3) & ~3L;
    }

    public int position() {
        return position;
    }

    public int remaining() {
        return (int) bytes.byteSize() - position;
    }

    /** Returns what is left, without taking it. */
    public MemorySegment rest() {
        return bytes.asSlice(position);
    }

    public int getInt() {
        return bytes.get(INT, advance(Integer.BYTES));
    }

    public long getUnsigned() {
        return Integer.toUnsignedLong(getInt());
    }

    public long getLong() {
        return bytes.get(LONG, advance(Long.BYTES));
    }

    public boolean getBoolean() {
        return getAtMost(1) == 1;
    }

    /** Reads a count, or an enumeration that starts at 0. */
    public int getAtMost(int limit) {
        long value = getUnsigned();
        if (value > limit) {
            throw new XdrException(value + " is above the limit of " + limit);
        }
        return (int) value;
    }

    /** Reads an enumeration whose values are numbered from 0 in this order. */
    public <T> T getEnum(T[] values) {
        return values[getAtMost(values.length - 1)];
    }

    public byte[] getFixed(int length) {
        return slice(length).toArray(JAVA_BYTE);
    }

    public byte[] getOpaque(int limit) {
        return getFixed(getAtMost(limit));
    }

    /** Reads an opaque without copying it. */
    public MemorySegment getSlice() {
        return slice(getUnsigned());
    }

    private MemorySegment slice(long length) {
        return bytes.asSlice(advance(padded(length)), length);
    }

    public void skip(int length) {
        advance(length);
    }

    private int advance(long length) {
        if (length > remaining()) {
            throw new XdrException("the message ends " + (length - remaining()) + " bytes early");
        }
        int at = position;
        position += (int) length;
        return at;
    }
}
