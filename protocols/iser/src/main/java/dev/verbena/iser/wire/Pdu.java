package dev.verbena.iser.wire;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import dev.verbena.RemoteRegion;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import org.jspecify.annotations.Nullable;

/** An iSCSI message (RFC 7143, 11.2), with what iSER's header adds to it. One thread at a time has it. */
public final class Pdu {
    public static final int HEADER_BYTES = 48;

    public static final int NOP_OUT = 0x00;
    public static final int COMMAND = 0x01;
    public static final int LOGIN = 0x03;
    public static final int TEXT = 0x04;
    public static final int DATA_OUT = 0x05;
    public static final int LOGOUT = 0x06;
    public static final int SNACK = 0x10;
    public static final int NOP_IN = 0x20;
    public static final int RESPONSE = 0x21;
    public static final int MANAGEMENT_RESPONSE = 0x22;
    public static final int LOGIN_RESPONSE = 0x23;
    public static final int TEXT_RESPONSE = 0x24;
    public static final int DATA_IN = 0x25;
    public static final int LOGOUT_RESPONSE = 0x26;
    public static final int READY_TO_TRANSFER = 0x31;
    public static final int ASYNCHRONOUS = 0x32;
    public static final int REJECT = 0x3F;

    /** Goes with an opcode. */
    public static final int IMMEDIATE = 0x40;

    // Flags. In a login, FINAL asks for the next stage.
    public static final int FINAL = 0x80;
    public static final int CONTINUES = 0x40;
    public static final int READS = 0x40;
    public static final int WRITES = 0x20;
    public static final int OVERFLOW = 0x04;

    /** In a login and a logout. */
    public static final int CONNECTION_ID_AT = 20;

    public static final int UNDERFLOW = 0x02;
    public static final int HAS_STATUS = 0x01;

    public static final int NO_TAG = -1;

    public final ByteBuffer header = ByteBuffer.allocate(HEADER_BYTES);

    /** In a PDU that was received, it lasts until the next is asked for. */
    public MemorySegment data = MemorySegment.NULL;

    /** The initiator's memory for a command's data, under iSER. */
    public @Nullable RemoteRegion readBuffer;

    public @Nullable RemoteRegion writeBuffer;

    /** The buffer whose STag a response invalidates, by Send with Invalidate. */
    public @Nullable RemoteRegion bufferToInvalidate;

    public static Pdu of(int opcode, int flags, int tag) {
        return new Pdu().setByte(0, opcode).setByte(1, flags).set(Field.TAG, tag);
    }

    public int opcode() {
        return header.get(0) & 0x3F;
    }

    public boolean isImmediate() {
        return (header.get(0) & IMMEDIATE) != 0;
    }

    public int flags() {
        return byteAt(1);
    }

    public boolean has(int flag) {
        return (flags() & flag) != 0;
    }

    public int tag() {
        return get(Field.TAG);
    }

    public int byteAt(int at) {
        return Byte.toUnsignedInt(header.get(at));
    }

    public Pdu setByte(int at, int value) {
        header.put(at, (byte) value);
        return this;
    }

    public int get(Field field) {
        return header.getInt(field.at);
    }

    public Pdu set(Field field, int value) {
        header.putInt(field.at, value);
        return this;
    }

    /** Returns the LUN or, in a login, the two halves of the session's ID. */
    public long lun() {
        return header.getLong(8);
    }

    public Pdu setLun(long lun) {
        header.putLong(8, lun);
        return this;
    }

    public Pdu carrying(byte[] bytes) {
        return carrying(MemorySegment.ofArray(bytes));
    }

    public Pdu carrying(MemorySegment bytes) {
        data = bytes;
        header.putInt(4, (int) bytes.byteSize());
        return this;
    }

    /** Returns the length of the further headers, none of which is used. */
    public int extraHeaderBytes() {
        return Integer.BYTES * byteAt(4);
    }

    public int dataLength() {
        return header.getInt(4) & 0xFF_FFFF;
    }

    /** Returns the sense data of a response or an asynchronous message, which follows its length. A Data-In has none. */
    public byte[] senseData() {
        return opcode() == DATA_IN
                ? new byte[0]
                : data.asSlice(Math.min(2, dataLength())).toArray(JAVA_BYTE);
    }

    /** The words of a header. Which ones a PDU has depends on its opcode. */
    public enum Field {
        TAG(16),
        TRANSFER_TAG(20),
        EXPECTED_LENGTH(20),
        REFERENCED_TAG(20),
        COMMAND_NUMBER(24),
        STATUS_NUMBER(24),
        EXPECTED_STATUS(28),
        EXPECTED_COMMAND(28),
        MAX_COMMAND(32),
        REFERENCED_COMMAND(32),
        DATA_NUMBER(36),
        OFFSET(40),
        RESIDUAL(44),
        DESIRED_LENGTH(44);

        final int at;

        Field(int at) {
            this.at = at;
        }
    }
}
