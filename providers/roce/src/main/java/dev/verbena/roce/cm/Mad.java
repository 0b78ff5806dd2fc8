package dev.verbena.roce.cm;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import dev.verbena.roce.wire.BthOpcode;
import dev.verbena.soft.net.UdpAddress;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/** A management datagram (MAD) of the CM class: 256 bytes, sent to QP 1 as a UD Send. */
public final class Mad {
    static final int BYTES = 256;
    public static final int QPN = 1;
    static final int Q_KEY = 0x8001_0000;

    private static final int HEADER_BYTES = 24;

    /** Base version 1, management class 7 (CM), class version 2, and the method Send, which replies use too. */
    private static final int CM_HEADER_WORD = 0x01_07_02_03;

    private static final int TRANSACTION_ID_AT = 8;
    private static final int ATTRIBUTE_ID_AT = 16;

    // Offsets from the start of the BTH.
    public static final int ATTRIBUTE_ID_IN_PACKET = BthOpcode.UD_SEND_ONLY.headerBytes + ATTRIBUTE_ID_AT;
    public static final int DREQ_QPN_IN_PACKET =
            BthOpcode.UD_SEND_ONLY.headerBytes + HEADER_BYTES + CmField.DREQ_REMOTE_QPN.offset;

    /** "VRBN": the upper half of each transaction ID that Verbena chooses, and the start of a {@link DreqPrivateData}. */
    static final int VERBENA_MAGIC = 0x5652_424E;

    final Type type;

    private final byte[] content;
    private final ByteBuffer bytes;

    Mad(Type type, long transactionId) {
        this(type, new byte[BYTES]);
        bytes.putInt(0, CM_HEADER_WORD)
                .putLong(TRANSACTION_ID_AT, transactionId)
                .putShort(ATTRIBUTE_ID_AT, (short) type.attributeId);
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
            if (bytes.getInt(0) == CM_HEADER_WORD && bytes.getShort(ATTRIBUTE_ID_AT) == type.attributeId) {
                return new Mad(type, content);
            }
        }
        return null;
    }

    /** Returns a new reply to this MAD, with the same transaction ID and with the communication IDs swapped. */
    Mad reply(Type replyType) {
        return new Mad(replyType, transactionId())
                .set(CmField.LOCAL_COMM_ID, type == Type.REQ ? 0 : get(CmField.REMOTE_COMM_ID))
                .set(CmField.REMOTE_COMM_ID, get(CmField.LOCAL_COMM_ID));
    }

    long transactionId() {
        return bytes.getLong(TRANSACTION_ID_AT);
    }

    /** Meaningful only for a message that starts a transaction, since a reply echoes the transaction ID. */
    boolean isFromVerbena() {
        return bytes.getInt(TRANSACTION_ID_AT) == VERBENA_MAGIC;
    }

    int get(CmField field) {
        return (int) getLong(field);
    }

    long getLong(CmField field) {
        return bytes.getLong(HEADER_BYTES + field.offset) << field.skippedBits >>> (Long.SIZE - field.bits);
    }

    Mad set(CmField field, long value) {
        int shift = Long.SIZE - field.skippedBits - field.bits;
        long mask = -1L >>> (Long.SIZE - field.bits) << shift;
        int at = HEADER_BYTES + field.offset;
        bytes.putLong(at, (bytes.getLong(at) & ~mask) | (value << shift & mask));
        return this;
    }

    /** A GID is an IPv6 address, or an IPv4 one in the form {@code ::ffff:a.b.c.d}. */
    Mad setGid(CmField start, UdpAddress address) {
        bytes.putLong(HEADER_BYTES + start.offset, address.high())
                .putLong(HEADER_BYTES + start.offset + 8, address.low());
        return this;
    }

    boolean hasGid(CmField start, UdpAddress address) {
        return getLong(start) == address.high() && bytes.getLong(HEADER_BYTES + start.offset + 8) == address.low();
    }

    /** Returns the whole field, since a MAD does not carry the length of its private data. */
    byte[] privateData() {
        return Arrays.copyOfRange(content, HEADER_BYTES + type.privateOffset, BYTES);
    }

    Mad setPrivateData(byte[] data) {
        bytes.put(HEADER_BYTES + type.privateOffset, data);
        return this;
    }

    MemorySegment memory() {
        return MemorySegment.ofArray(content);
    }

    /** Each message's attribute ID, and the offset of its private data, which fills the rest of the MAD. */
    public enum Type {
        REQ(0x10, 140),
        MRA(0x11, 10),
        REJ(0x12, 84),
        REP(0x13, 36),
        RTU(0x14, 8),
        DREQ(0x15, 12),
        DREP(0x16, 8),
        SIDR_REQ(0x17, 16),
        SIDR_REP(0x18, 96);

        public final int attributeId;
        private final int privateOffset;

        Type(int attributeId, int privateOffset) {
            this.attributeId = attributeId;
            this.privateOffset = privateOffset;
        }

        public int privateBytes() {
            return BYTES - HEADER_BYTES - privateOffset;
        }
    }
}
