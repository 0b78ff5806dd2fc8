package dev.verbena.iser.wire;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import dev.verbena.RemoteRegion;
import java.lang.foreign.MemorySegment;
import java.net.ProtocolException;
import java.nio.ByteBuffer;
import org.jspecify.annotations.Nullable;

/** The 28 bytes before each PDU in a Send (RFC 7145, 9), and the private data that Linux connects with. */
public final class IserHeader {
    static final int BYTES = 28;
    static final int CONTROL = 0x10;
    static final int HELLO = 0x20;

    private static final int HELLO_REPLY = 0x30;
    private static final int VERSION = 10;
    private static final int HAS_WRITE_BUFFER = 0x08;
    private static final int HAS_READ_BUFFER = 0x04;
    private static final int WRITE_BUFFER_AT = 4;
    private static final int READ_BUFFER_AT = 16;
    private static final int NO_ZERO_BASED_ADDRESSES = 0x80;
    private static final int NO_INVALIDATION = 0x40;

    private IserHeader() {}

    public static byte[] privateData(boolean invalidation) {
        return new byte[] {(byte) (NO_ZERO_BASED_ADDRESSES | (invalidation ? 0 : NO_INVALIDATION)), 0, 0, 0};
    }

    public static boolean welcomesInvalidation(byte[] privateData) {
        return privateData.length > 0 && (privateData[0] & NO_INVALIDATION) == 0;
    }

    static int opcodeOf(MemorySegment message) throws ProtocolException {
        if (message.byteSize() < BYTES) {
            throw new ProtocolException("a message is too short for iSER");
        }
        return message.get(JAVA_BYTE, 0) & 0xF0;
    }

    static Pdu decode(MemorySegment message) throws ProtocolException {
        if (opcodeOf(message) != CONTROL || message.byteSize() < BYTES + Pdu.HEADER_BYTES) {
            throw new ProtocolException("a message holds no iSCSI PDU");
        }
        Pdu pdu = new Pdu();
        MemorySegment.copy(message, JAVA_BYTE, BYTES, pdu.header.array(), 0, Pdu.HEADER_BYTES);
        long dataAt = (long) BYTES + Pdu.HEADER_BYTES + pdu.extraHeaderBytes();
        if (dataAt + pdu.dataLength() > message.byteSize()) {
            throw new ProtocolException("a PDU is shorter than it says");
        }
        pdu.data = message.asSlice(dataAt, pdu.dataLength());
        ByteBuffer in = message.asByteBuffer();
        long length = Integer.toUnsignedLong(pdu.get(Pdu.Field.EXPECTED_LENGTH));
        pdu.writeBuffer = (in.get(0) & HAS_WRITE_BUFFER) == 0 ? null : getBuffer(in, WRITE_BUFFER_AT, length);
        pdu.readBuffer = (in.get(0) & HAS_READ_BUFFER) == 0 ? null : getBuffer(in, READ_BUFFER_AT, length);
        return pdu;
    }

    private static RemoteRegion getBuffer(ByteBuffer in, int at, long length) {
        return new RemoteRegion(in.getLong(at + Integer.BYTES), length, in.getInt(at));
    }

    /** Returns the length of the message. */
    static int encode(Pdu pdu, MemorySegment into) {
        ByteBuffer out = into.asByteBuffer();
        out.putInt((CONTROL
                        | (pdu.writeBuffer == null ? 0 : HAS_WRITE_BUFFER)
                        | (pdu.readBuffer == null ? 0 : HAS_READ_BUFFER))
                << 24);
        putBuffer(out, pdu.writeBuffer);
        putBuffer(out, pdu.readBuffer);
        out.put(pdu.header.array());
        MemorySegment.copy(pdu.data, 0, into, out.position(), pdu.data.byteSize());
        return out.position() + pdu.dataLength();
    }

    private static void putBuffer(ByteBuffer out, @Nullable RemoteRegion buffer) {
        out.putInt(buffer == null ? 0 : buffer.key()).putLong(buffer == null ? 0 : buffer.address());
    }

    /** Answers a Hello (9.3 and 9.4), which Linux never sends. */
    static byte[] replyTo(MemorySegment hello, int outboundReads) {
        ByteBuffer in = hello.asByteBuffer();
        boolean agreed = (in.get(1) >> 4 & 0xF) >= VERSION && (in.get(1) & 0xF) <= VERSION;
        return ByteBuffer.allocate(BYTES)
                .put((byte) (HELLO_REPLY | (agreed ? 0 : 1)))
                .put((byte) (VERSION << 4 | VERSION))
                .putChar((char) Math.min(outboundReads, in.getChar(2)))
                .array();
    }
}
