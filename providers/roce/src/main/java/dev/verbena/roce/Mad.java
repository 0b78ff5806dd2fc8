package dev.verbena.roce;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import dev.verbena.soft.net.UdpAddress;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/** One message of the connection manager: a management datagram of 256 bytes. */
final class Mad {
    static final int BYTES = 256;
    static final int QUEUE_PAIR = 1;
    static final int QUEUE_KEY = 0x8001_0000;

    private static final int HEADER = 24;

    /** Base version 1, the class of the connection manager in version 2, and the method Send, which replies use too. */
    private static final int START = 0x01_07_02_03;

    private static final int TRANSACTION_AT = 8;
    private static final int ATTRIBUTE_AT = 16;

    /** The first half of each transaction ID that Verbena chooses, and the start of a {@link Farewell}: "VRBN". */
    static final int MARK = 0x5652_424E;

    final Type type;

    private final byte[] content;
    private final ByteBuffer bytes;

    Mad(Type type, long transaction) {
        this(type, new byte[BYTES]);
        bytes.putInt(0, START).putLong(TRANSACTION_AT, transaction).putShort(ATTRIBUTE_AT, (short) type.attribute);
    }

    private Mad(Type type, byte[] content) {
        this.type = type;
        this.content = content;
        this.bytes = ByteBuffer.wrap(content);
    }

    /** Returns a copy of a payload, or null if it is not a message that this device knows. */
    static @Nullable Mad parse(MemorySegment payload) {
        if (payload.byteSize() != BYTES) {
            return null;
        }
        byte[] content = payload.toArray(JAVA_BYTE);
        ByteBuffer bytes = ByteBuffer.wrap(content);
        for (Type type : Type.values()) {
            if (bytes.getInt(0) == START && bytes.getShort(ATTRIBUTE_AT) == type.attribute) {
                return new Mad(type, content);
            }
        }
        return null;
    }

    /** Starts the reply to this, with the communication IDs changing places. */
    Mad reply(Type replyType) {
        return new Mad(replyType, transaction())
                .set(Field.SENDER_ID, type == Type.REQ ? 0 : get(Field.RECEIVER_ID))
                .set(Field.RECEIVER_ID, get(Field.SENDER_ID));
    }

    long transaction() {
        return bytes.getLong(TRANSACTION_AT);
    }

    /** For a message that starts a transaction. */
    boolean isFromVerbena() {
        return bytes.getInt(TRANSACTION_AT) == MARK;
    }

    int get(Field field) {
        return (int) getLong(field);
    }

    long getLong(Field field) {
        return bytes.getLong(HEADER + field.offset) << field.skippedBits >>> (Long.SIZE - field.bits);
    }

    Mad set(Field field, long value) {
        int shift = Long.SIZE - field.skippedBits - field.bits;
        long mask = -1L >>> (Long.SIZE - field.bits) << shift;
        int at = HEADER + field.offset;
        bytes.putLong(at, (bytes.getLong(at) & ~mask) | (value << shift & mask));
        return this;
    }

    /** A GID is an IPv6 address, or an IPv4 one in the form {@code ::ffff:a.b.c.d}. */
    Mad setGid(Field start, UdpAddress address) {
        bytes.putLong(HEADER + start.offset, address.high()).putLong(HEADER + start.offset + 8, address.low());
        return this;
    }

    boolean hasGid(Field start, UdpAddress address) {
        return getLong(start) == address.high() && bytes.getLong(HEADER + start.offset + 8) == address.low();
    }

    /** No length travels, so this is the whole field. */
    byte[] privateData() {
        return Arrays.copyOfRange(content, HEADER + type.privateOffset, BYTES);
    }

    Mad setPrivateData(byte[] data) {
        bytes.put(HEADER + type.privateOffset, data);
        return this;
    }

    MemorySegment memory() {
        return MemorySegment.ofArray(content);
    }

    /** The private data takes the rest of each. */
    enum Type {
        REQ(0x10, 140),
        MRA(0x11, 10),
        REJ(0x12, 84),
        REP(0x13, 36),
        RTU(0x14, 8),
        DREQ(0x15, 12),
        DREP(0x16, 8),
        SIDR_REQ(0x17, 16),
        SIDR_REP(0x18, 96);

        private final int attribute;
        private final int privateOffset;

        Type(int attribute, int privateOffset) {
            this.attribute = attribute;
            this.privateOffset = privateOffset;
        }

        int privateBytes() {
            return BYTES - HEADER - privateOffset;
        }
    }
}
