package dev.verbena.iser.scsi;

import dev.verbena.iser.ScsiException;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.stream.IntStream;

/** The commands that describe a target, and the size and the settings of a disk. */
final class Reports {
    private static final int ONLY_WELL_KNOWN_LUNS = 1;
    private static final int WITH_TIMEOUTS = 0x80;
    private static final int TIMEOUTS_BYTES = 12;
    private static final int THIN_AND_READS_ZEROS = 0xC000;
    private static final int NO_BLOCK_DESCRIPTOR = 0x08;
    private static final int LONG_BLOCK_DESCRIPTOR = 0x10;
    private static final int CHANGEABLE_VALUES = 1;
    private static final int SAVED_VALUES = 3;
    private static final int CACHING = 0x08;
    private static final int CONTROL = 0x0A;
    private static final int ALL_PAGES = 0x3F;
    private static final int WRITE_PROTECTED = 0x80;
    private static final int HAS_FORCE_UNIT_ACCESS = 0x10;
    private static final long MAX_SHORT_ADDRESS = 0xFFFF_FFFFL;

    private Reports() {}

    /** SPC-4, 6.33. */
    static Job luns(Descriptor command, int count) throws ScsiException {
        Sense.INVALID_FIELD.when(command.byteAt(2) > 2 || command.intAt(6) < Integer.BYTES);
        int listed = command.byteAt(2) == ONLY_WELL_KNOWN_LUNS ? 0 : count;
        ByteBuffer out = ByteBuffer.allocate(Long.BYTES * (listed + 1))
                .putInt(Long.BYTES * listed)
                .putInt(0);
        IntStream.range(0, listed).forEach(lun -> out.putLong(Units.fieldOf(lun)));
        return Job.giving(out.array(), command.intAt(6));
    }

    /** SPC-4, 6.35. */
    static Job operations(Descriptor command) throws ScsiException {
        command.requireServiceAction();
        boolean timeouts = (command.byteAt(2) & WITH_TIMEOUTS) != 0;
        int form = command.byteAt(2) & 7;
        ByteBuffer out = ByteBuffer.allocate(1024);
        Sense.INVALID_FIELD.when(form > 3);
        if (form == 0) {
            putAllOperations(out, timeouts);
        } else {
            Operation asked = Operation.of(command.byteAt(3));
            // Form 1 names an opcode alone, form 2 one with a service action, and form 3 either.
            Sense.INVALID_FIELD.when(asked != null && form == (asked.serviceAction() == 0 ? 2 : 1));
            if (asked == null || (form != 1 && asked.serviceAction() != command.shortAt(4))) {
                out.putInt(0x0001_0000);
            } else {
                out.putChar((char) ((timeouts ? WITH_TIMEOUTS : 0) | 3))
                        .putChar((char) asked.length)
                        .put(asked.usage());
                putTimeouts(out, timeouts);
            }
        }
        return Job.giving(Arrays.copyOf(out.array(), out.position()), command.intAt(6));
    }

    private static void putAllOperations(ByteBuffer out, boolean timeouts) {
        out.putInt(0);
        for (Operation one : Operation.values()) {
            out.put((byte) one.opcode).put((byte) 0).putChar((char) one.serviceAction());
            out.putChar((char) ((timeouts ? 2 : 0) | Integer.signum(one.serviceAction())))
                    .putChar((char) one.length);
            putTimeouts(out, timeouts);
        }
        out.putInt(0, out.position() - Integer.BYTES);
    }

    /** None is specified. */
    private static void putTimeouts(ByteBuffer out, boolean wanted) {
        if (wanted) {
            out.putChar((char) (TIMEOUTS_BYTES - 2)).put(new byte[TIMEOUTS_BYTES - 2]);
        }
    }

    /** SBC-3, 5.15 and 5.16. */
    static Job capacity(Descriptor command, Blocks disk) throws ScsiException {
        if (command.operation() == Operation.READ_CAPACITY_10) {
            return Job.giving(
                    ByteBuffer.allocate(8)
                            .putInt((int) Math.min(disk.count - 1, MAX_SHORT_ADDRESS))
                            .putInt(disk.blockSize)
                            .array(),
                    8);
        }
        command.requireServiceAction();
        ByteBuffer out = ByteBuffer.allocate(32).putLong(disk.count - 1).putInt(disk.blockSize);
        out.putChar((char) Integer.numberOfTrailingZeros(Inquiry.PHYSICAL_BLOCK / disk.blockSize))
                .putChar((char) THIN_AND_READS_ZEROS);
        return Job.giving(out.array(), command.intAt(10));
    }

    /** SPC-4, 6.11 and 7.5. Nothing can be changed. */
    static Job modes(Descriptor command, Blocks disk) throws ScsiException {
        boolean isShort = command.operation() == Operation.MODE_SENSE_6;
        int values = command.byteAt(2) >> 6;
        int page = command.byteAt(2) & ALL_PAGES;
        Sense.CANNOT_SAVE.when(values == SAVED_VALUES);
        Sense.INVALID_FIELD.when((page != CACHING && page != CONTROL && page != ALL_PAGES)
                || (command.byteAt(3) != 0 && command.byteAt(3) != 0xFF));
        int header = isShort ? 4 : 8;
        ByteBuffer out = ByteBuffer.allocate(64).position(header);
        if (!command.has(NO_BLOCK_DESCRIPTOR) && !isShort && command.has(LONG_BLOCK_DESCRIPTOR)) {
            out.put(4, (byte) 1).putLong(disk.count).putInt(0).putInt(disk.blockSize);
        } else if (!command.has(NO_BLOCK_DESCRIPTOR)) {
            out.putInt((int) Math.min(disk.count, MAX_SHORT_ADDRESS)).putInt(disk.blockSize);
        }
        out.put(header - 1, (byte) (out.position() - header));
        if (page != CONTROL) {
            // Writes are cached, which has the host send flushes.
            out.putInt(0x0812_0000 | (values == CHANGEABLE_VALUES ? 0 : 0x0400)).put(new byte[16]);
        }
        if (page != CACHING) {
            // All initiators share one task set, in which simple commands may be reordered.
            out.putInt(0x0A0A_0000 | (values == CHANGEABLE_VALUES ? 0 : 0x0010)).put(new byte[8]);
        }
        out.put(isShort ? 0 : 1, (byte) (out.position() - (isShort ? 1 : 2)));
        out.put(isShort ? 2 : 3, (byte) ((disk.readOnly ? WRITE_PROTECTED : 0) | HAS_FORCE_UNIT_ACCESS));
        return Job.giving(Arrays.copyOf(out.array(), out.position()), isShort ? command.byteAt(4) : command.shortAt(7));
    }
}
