package dev.verbena.iser.scsi;

import dev.verbena.iser.ScsiException;
import java.nio.ByteBuffer;
import java.util.Arrays;

/** The conditions that this disk reports (SPC-4, 4.5.6). */
public enum Sense {
    NONE(0, 0x0000, "nothing is wrong"),
    NOT_READY(2, 0x0403, "the disk is not ready, and needs attention at the target"),
    WRITE_ERROR(3, 0x0C00, "the disk cannot be written"),
    READ_ERROR(3, 0x1100, "the disk cannot be read"),
    SELF_TEST_FAILED(4, 0x3E03, "the disk has failed its self-test"),
    TARGET_FAILURE(4, 0x4400, "the target failed"),
    INVALID_FIELD_IN_PDU(5, 0x0E03, "the command does not match its data"),
    PARAMETER_LIST_LENGTH(5, 0x1A00, "the command's list has the wrong length"),
    INVALID_OPCODE(5, 0x2000, "the command is not supported"),
    OUT_OF_RANGE(5, 0x2100, "the block is beyond the disk"),
    INVALID_FIELD(5, 0x2400, "a field of the command is invalid"),
    NO_SUCH_LUN(5, 0x2500, "there is no such LUN"),
    INVALID_PARAMETER(5, 0x2600, "a field of the command's list is invalid"),
    CANNOT_SAVE(5, 0x3900, "settings cannot be saved"),

    // Unit attentions are reported in this order (SAM-5, 5.14.1).
    /** The general code. The one for a power on alone, 29/01, makes iscsi-ls give up. */
    POWER_ON(6, 0x2900, "the target has started"),
    RESET(6, 0x2903, "the disk was reset"),
    NEXUS_LOSS(6, 0x2907, "the last session was lost"),
    INQUIRY_CHANGED(6, 0x3F03, "the disk's identity has changed"),
    LUNS_CHANGED(6, 0x3F0E, "the disks behind the LUNs have changed"),
    CAPACITY_CHANGED(6, 0x2A09, "the disk's size has changed"),
    MODES_CHANGED(6, 0x2A01, "another initiator has changed the settings"),
    CLEARED_BY_ANOTHER(6, 0x2F00, "another initiator has cleared the commands"),
    WRITE_PROTECTED(7, 0x2700, "the disk is read-only"),
    SOFTWARE_PROTECTED(7, 0x2702, "an initiator has write-protected the disk"),
    DISK_CHANGED(7, 0x2706, "the LUN has another disk now; log in again"),
    NO_SPACE(7, 0x2707, "no space is left behind the disk"),
    UNEXPECTED_DATA(0xB, 0x0C0C, "data came that was not asked for"),
    DATA_OUT_OF_ORDER(0xB, 0x4705, "data was lost on the way"),
    MISCOMPARE(0xE, 0x1D00, "the disk holds other data");

    public static final int RECOVERED_ERROR = 1;
    public static final int ILLEGAL_REQUEST = 5;
    public static final int UNIT_ATTENTION = 6;

    private static final int BYTES = 18;
    private static final int FIXED_FORMAT = 0x70;
    private static final int DESCRIPTOR_FORMAT = 0x72;
    private static final int HAS_INFORMATION = 0x80;
    private static final byte POINTS_INTO_COMMAND = (byte) 0xC0;

    private final int key;
    private final int code;
    private final String text;

    Sense(int key, int code, String text) {
        this.key = key;
        this.code = code;
        this.text = text;
    }

    public static String describe(int key, int code) {
        return Arrays.stream(values())
                        .filter(sense -> sense.key == key && sense.code == code)
                        .map(sense -> sense.text)
                        .findAny()
                        .orElse("the disk refuses the command")
                + " (sense %x/%02x/%02x)".formatted(key, code >> 8, code & 0xFF);
    }

    public boolean matches(ScsiException sense) {
        return sense.senseKey() == key && sense.additionalSense() == code;
    }

    /** Returns whether sense data is that of an earlier command, so that the one that reports it has not run. */
    public static boolean isDeferred(byte[] sense) {
        return sense.length > 0 && (sense[0] & 0x7D) == FIXED_FORMAT + 1;
    }

    boolean followsStart() {
        return this == POWER_ON || this == INQUIRY_CHANGED || this == LUNS_CHANGED;
    }

    public ScsiException toException() {
        return new ScsiException(key, code);
    }

    public void when(boolean condition) throws ScsiException {
        if (condition) {
            throw toException();
        }
    }

    public byte[] toBytes() {
        return encode(key, code);
    }

    byte[] toBytes(int information) {
        return ByteBuffer.wrap(toBytes())
                .put(0, (byte) (FIXED_FORMAT | HAS_INFORMATION))
                .putInt(3, information)
                .array();
    }

    /** Names the byte of the command that is wrong (SPC-4, 4.5.2.4.2). */
    byte[] toBytesPointingAt(int commandByte) {
        return ByteBuffer.wrap(toBytes())
                .put(15, POINTS_INTO_COMMAND)
                .putChar(16, (char) commandByte)
                .array();
    }

    byte[] toDescriptors() {
        return ByteBuffer.allocate(8)
                .put((byte) DESCRIPTOR_FORMAT)
                .put((byte) key)
                .putChar((char) code)
                .array();
    }

    static byte[] encode(int key, int code) {
        return ByteBuffer.allocate(BYTES)
                .put(0, (byte) FIXED_FORMAT)
                .put(2, (byte) key)
                .put(7, (byte) (BYTES - 8))
                .putChar(12, (char) code)
                .array();
    }

    /** Reads either format. What is missing counts as 0. */
    public static ScsiException decode(byte[] sense) {
        ByteBuffer in = ByteBuffer.wrap(Arrays.copyOf(sense, BYTES));
        return (in.get(0) & 0x7E) == DESCRIPTOR_FORMAT
                ? new ScsiException(in.get(1) & 0xF, in.getChar(2))
                : new ScsiException(in.get(2) & 0xF, in.getChar(12));
    }
}
