package dev.verbena.nfs.xdr;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;

/** Encodes a message into a buffer, and notes the items that RDMA may place directly (RFC 8166, 3.4.2). */
public final class XdrWriter {
    private final MemorySegment buffer;
    private final List<Range> placeable = new ArrayList<>(0);
    private int position;

    public XdrWriter(MemorySegment buffer) {
        this.buffer = buffer;
    }

    public XdrWriter(int capacity) {
        this(MemorySegment.ofArray(new byte[capacity]));
    }

    public int position() {
        return position;
    }

    /** Takes back all that was written from a position on. */
    public void rewind(int to) {
        position = to;
        placeable.removeIf(item -> item.offset() > to);
    }

    public XdrWriter putInt(int value) {
        buffer.set(XdrReader.INT, position, value);
        position += Integer.BYTES;
        return this;
    }

    public XdrWriter putLong(long value) {
        buffer.set(XdrReader.LONG, position, value);
        position += Long.BYTES;
        return this;
    }

    public XdrWriter putBoolean(boolean value) {
        return putInt(value ? 1 : 0);
    }

    /** Writes a 0 that {@link #setInt} replaces later, and returns where. */
    public int reserveInt() {
        return putInt(0).position - Integer.BYTES;
    }

    public void setInt(int at, int value) {
        buffer.set(XdrReader.INT, at, value);
    }

    public XdrWriter putFixed(byte[] bytes) {
        return putFixed(MemorySegment.ofArray(bytes));
    }

    public XdrWriter putFixed(MemorySegment bytes) {
        MemorySegment.copy(bytes, 0, buffer, position, bytes.byteSize());
        return pass((int) bytes.byteSize());
    }

    public XdrWriter putOpaque(byte[] bytes) {
        return putInt(bytes.length).putFixed(bytes);
    }

    public XdrWriter putString(String text) {
        return putOpaque(text.getBytes(UTF_8));
    }

    /** Returns the memory that lies some way ahead, so that data can be read to its place before its header is known. */
    public MemorySegment ahead(int distance, int length) {
        return buffer.asSlice((long) position + distance, length);
    }

    /** Writes the length of an opaque whose bytes are in place behind it, and which RDMA may move apart. */
    public void putPlaced(int length) {
        putInt(length);
        placeable.add(new Range(position, length));
        pass(length);
    }

    /** Writes an opaque that RDMA may move apart. */
    public void putPlaceable(byte[] bytes) {
        ahead(Integer.BYTES, bytes.length).copyFrom(MemorySegment.ofArray(bytes));
        putPlaced(bytes.length);
    }

    private XdrWriter pass(int length) {
        for (position += length; position % Integer.BYTES != 0; position++) {
            buffer.set(JAVA_BYTE, position, (byte) 0);
        }
        return this;
    }

    public List<Range> placeable() {
        return placeable;
    }

    public MemorySegment written() {
        return buffer.asSlice(0, position);
    }

    public byte[] toBytes() {
        return written().toArray(JAVA_BYTE);
    }

    /** Copies what was written from a position on. */
    public Excerpt excerpt(int from) {
        return new Excerpt(
                MemorySegment.ofArray(written().asSlice(from).toArray(JAVA_BYTE)),
                placeable.stream()
                        .filter(item -> item.offset() > from)
                        .map(item -> item.movedBy(-from))
                        .toList());
    }

    public void put(Excerpt excerpt) {
        excerpt.placeable().forEach(item -> placeable.add(item.movedBy(position)));
        putFixed(excerpt.bytes());
    }

    /** Some bytes of a message. */
    public record Range(int offset, int length) {
        Range movedBy(int distance) {
            return new Range(offset + distance, length);
        }
    }

    /** Encoded bytes that are kept for a later message, which may move their items in other chunks. */
    public record Excerpt(MemorySegment bytes, List<Range> placeable) {}
}
