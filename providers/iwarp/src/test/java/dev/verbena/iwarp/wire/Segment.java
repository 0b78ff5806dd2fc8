package dev.verbena.iwarp.wire;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;
import java.util.function.Consumer;
import java.util.zip.CRC32C;

/** A DDP segment with its RDMAP fields, laid out from RFC 5040, 5041 and 7306. Immutable, and free to be wrong. */
final class Segment {
    static final int WRITE = 0;
    static final int READ_REQUEST = 1;
    static final int READ_RESPONSE = 2;
    static final int SEND = 3;
    static final int SEND_INVALIDATE = 4;
    static final int TERMINATE = 7;
    static final int IMMEDIATE = 8;
    static final int ATOMIC_REQUEST = 10;
    static final int ATOMIC_RESPONSE = 11;

    static final int FETCH_ADD = 0;
    static final int COMPARE_SWAP = 2;

    private static final int TAGGED = 0x80;
    private static final int LAST = 0x40;

    private final byte[] bytes;

    Segment(byte[] bytes) {
        this.bytes = bytes;
    }

    static Segment tagged(int opcode, int key, long offset, byte[] payload) {
        return new Segment(ByteBuffer.allocate(14 + payload.length)
                .put((byte) (TAGGED | LAST | 1))
                .put((byte) (0x40 | opcode))
                .putInt(key)
                .putLong(offset)
                .put(payload)
                .array());
    }

    static Segment untagged(int opcode, int queue, int msn, byte[] payload) {
        return new Segment(ByteBuffer.allocate(18 + payload.length)
                .put((byte) (LAST | 1))
                .put((byte) (0x40 | opcode))
                .putInt(0)
                .putInt(queue)
                .putInt(msn)
                .putInt(0)
                .put(payload)
                .array());
    }

    static Segment write(int key, long offset, byte[] payload) {
        return tagged(WRITE, key, offset, payload);
    }

    static Segment send(int msn, byte[] payload) {
        return untagged(SEND, 0, msn, payload);
    }

    static Segment sendInvalidating(int msn, int key, byte[] payload) {
        return untagged(SEND_INVALIDATE, 0, msn, payload).edited(copy -> copy.putInt(2, key));
    }

    /** Asks for the response under STag 0x5151 at offset 0x1000. */
    static Segment readRequest(int msn, int key, long offset, int size) {
        return untagged(
                READ_REQUEST,
                1,
                msn,
                Bytes.hex("00005151 0000000000001000 %08x %08x %016x".formatted(size, key, offset)));
    }

    /** Uses the MSN as the request identifier too. */
    static Segment atomicRequest(int msn, int operation, int key, long offset, Operands operands) {
        ByteBuffer header = ByteBuffer.allocate(52)
                .putInt(operation)
                .putInt(msn)
                .putInt(key)
                .putLong(offset)
                .putLong(operands.data())
                .putLong(operands.mask())
                .putLong(operands.compare())
                .putLong(operands.compareMask());
        return untagged(ATOMIC_REQUEST, 1, msn, header.array());
    }

    static Segment atomicResponse(int msn, int identifier, long original) {
        return untagged(ATOMIC_RESPONSE, 3, msn, Bytes.hex("%08x %016x".formatted(identifier, original)));
    }

    static Segment terminate(byte[] payload) {
        return untagged(TERMINATE, 2, 1, payload);
    }

    /** Returns a segment of the response to this Read Request, from byte {@code position} on. */
    Segment response(long position, byte[] data) {
        return tagged(READ_RESPONSE, fields().getInt(0), fields().getLong(4) + position, data);
    }

    Segment notLast() {
        return withByte(0, bytes[0] & ~LAST);
    }

    Segment atMessageOffset(int offset) {
        return edited(copy -> copy.putInt(14, offset));
    }

    Segment withByte(int index, int value) {
        return edited(copy -> copy.put(index, (byte) value));
    }

    /** Cuts bytes off the end, or adds zeros there. */
    Segment resizedBy(int change) {
        return new Segment(Arrays.copyOf(bytes, bytes.length + change));
    }

    private Segment edited(Consumer<ByteBuffer> edit) {
        byte[] copy = bytes.clone();
        edit.accept(ByteBuffer.wrap(copy));
        return new Segment(copy);
    }

    /** Returns the FPDU: length, segment, pad, and the CRC or zeros (RFC 5044, 4.1). */
    byte[] framed(boolean withCrc) {
        byte[] frame = new byte[framedLength(bytes.length)];
        ByteBuffer buffer =
                ByteBuffer.wrap(frame).putShort((short) bytes.length).put(bytes);
        if (withCrc) {
            CRC32C crc = new CRC32C();
            crc.update(frame, 0, frame.length - 4);
            buffer.order(ByteOrder.LITTLE_ENDIAN).putInt(frame.length - 4, (int) crc.getValue());
        }
        return frame;
    }

    static int framedLength(int segmentLength) {
        return Math.ceilDiv(2 + segmentLength, 4) * 4 + 4;
    }

    int length() {
        return bytes.length;
    }

    boolean isLast() {
        return (bytes[0] & LAST) != 0;
    }

    int opcode() {
        return bytes[1] & 0xF;
    }

    /** Returns the STag of a tagged segment, or the one that a Send invalidates. */
    int key() {
        return ByteBuffer.wrap(bytes).getInt(2);
    }

    /** Returns the tagged offset or the message offset. */
    long offset() {
        return isTagged()
                ? ByteBuffer.wrap(bytes).getLong(6)
                : ByteBuffer.wrap(bytes).getInt(14);
    }

    int msn() {
        return ByteBuffer.wrap(bytes).getInt(10);
    }

    byte[] header() {
        return Arrays.copyOf(bytes, headerLength());
    }

    byte[] payload() {
        return Arrays.copyOfRange(bytes, headerLength(), bytes.length);
    }

    /** Returns the payload, to pick an RDMAP header's fields from. */
    ByteBuffer fields() {
        return ByteBuffer.wrap(payload());
    }

    private boolean isTagged() {
        return (bytes[0] & TAGGED) != 0;
    }

    private int headerLength() {
        return Math.min(bytes.length, isTagged() ? 14 : 18);
    }

    @Override
    public boolean equals(Object other) {
        return other instanceof Segment segment && Arrays.equals(bytes, segment.bytes);
    }

    @Override
    public int hashCode() {
        return Arrays.hashCode(bytes);
    }

    @Override
    public String toString() {
        return bytes.length + " bytes: " + Bytes.hex(Arrays.copyOf(bytes, Math.min(bytes.length, 80)));
    }

    /** The four 64-bit fields of an atomic request. */
    record Operands(long data, long mask, long compare, long compareMask) {
        static Operands adding(long addend, long fieldEnds) {
            return new Operands(addend, fieldEnds, 0, -1);
        }
    }
}
