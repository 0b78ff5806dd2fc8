package dev.verbena.iser.scsi;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import dev.verbena.iser.Disk;
import dev.verbena.iser.ScsiException;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.stream.IntStream;

/** The commands that describe a target, and the size of a disk. */
final class ReportCommands {
    private static final int ONLY_WELL_KNOWN_LUNS = 1;
    private static final int WITH_TIMEOUTS = 0x80;
    private static final int TIMEOUTS_BYTES = 12;
    private static final int THIN_AND_READS_ZEROS = 0xC000;
    static final long MAX_SHORT_ADDRESS = 0xFFFF_FFFFL;

    private ReportCommands() {}

    /** SPC-4, 6.33. */
    static PreparedCommand luns(Cdb command, ItNexus nexus) throws ScsiException {
        Sense.INVALID_FIELD.when(command.byteAt(2) > 2 || command.intAt(6) < Integer.BYTES);
        int[] listed = command.byteAt(2) == ONLY_WELL_KNOWN_LUNS
                ? new int[0]
                : nexus.luns().toArray();
        ByteBuffer out = ByteBuffer.allocate(Long.BYTES * (listed.length + 1))
                .putInt(Long.BYTES * listed.length)
                .putInt(0);
        IntStream.of(listed).forEach(lun -> out.putLong(LogicalUnits.fieldOf(lun)));
        nexus.onScan();
        return PreparedCommand.giving(out.array(), command.intAt(6));
    }

    /** SPC-4, 6.35. */
    static PreparedCommand operations(Cdb command) throws ScsiException {
        command.requireServiceAction();
        boolean timeouts = (command.byteAt(2) & WITH_TIMEOUTS) != 0;
        int form = command.byteAt(2) & 7;
        ByteBuffer out = ByteBuffer.allocate(1024);
        Sense.INVALID_FIELD.when(form > 3);
        if (form == 0) {
            putAllOperations(out, timeouts);
        } else {
            ScsiOperation asked = ScsiOperation.of(command.byteAt(3), command.shortAt(4));
            // Form 1 names an opcode alone, form 2 one with a service action, and form 3 either.
            if (asked != null && form == (asked.serviceAction() == 0 ? 2 : 1)) {
                // Without the pointer, an initiator concludes that this whole command is missing.
                return PreparedCommand.failing(Sense.INVALID_FIELD.toBytesPointingAt(2));
            }
            if (asked == null || (form != 1 && asked.serviceAction() != command.shortAt(4))) {
                out.putInt(0x0001_0000);
            } else {
                out.putChar((char) ((timeouts ? WITH_TIMEOUTS : 0) | 3))
                        .putChar((char) asked.length)
                        .put(asked.usage());
                putTimeouts(out, timeouts);
            }
        }
        return PreparedCommand.giving(Arrays.copyOf(out.array(), out.position()), command.intAt(6));
    }

    private static void putAllOperations(ByteBuffer out, boolean timeouts) {
        out.putInt(0);
        for (ScsiOperation one : ScsiOperation.values()) {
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
    static PreparedCommand capacity(Cdb command, BlockCommands disk) throws ScsiException {
        if (command.operation() == ScsiOperation.READ_CAPACITY_10) {
            return PreparedCommand.giving(
                    ByteBuffer.allocate(8)
                            .putInt((int) Math.min(disk.count() - 1, MAX_SHORT_ADDRESS))
                            .putInt(disk.blockSize)
                            .array(),
                    8);
        }
        command.requireServiceAction();
        ByteBuffer out = ByteBuffer.allocate(32).putLong(disk.count() - 1).putInt(disk.blockSize);
        out.putChar((char) Integer.numberOfTrailingZeros(Inquiry.PHYSICAL_BLOCK / disk.blockSize))
                .putChar((char) THIN_AND_READS_ZEROS);
        return PreparedCommand.giving(out.array(), command.intAt(10));
    }

    /** GET LBA STATUS (SBC-3, 5.6). A file's holes are deallocated. All else is reported as mapped, which promises nothing. */
    record ProvisioningMap(Disk disk, int blockSize, long count) {
        private static final int MAX_DESCRIPTORS = 256;
        private static final int HEADER_BYTES = 8;
        private static final int DESCRIPTOR_BYTES = 16;

        /** A count has 32 bits. This one is also positive for an initiator that takes it as signed. */
        private static final long MAX_BLOCKS = 1 << 30;

        PreparedCommand report(Cdb command) throws ScsiException {
            long first = command.lba();
            Sense.OUT_OF_RANGE.when(first < 0 || first >= count);
            long allowed = command.intAt(10);
            int descriptors = Math.clamp((allowed - HEADER_BYTES) / DESCRIPTOR_BYTES, 1, MAX_DESCRIPTORS);
            int most = HEADER_BYTES + descriptors * DESCRIPTOR_BYTES;
            int room = (int) Math.min(most, allowed);
            return new PreparedCommand(0, room, buffer -> {
                ByteBuffer out = ByteBuffer.allocate(most).position(HEADER_BYTES);
                for (long block = first; block < count && out.hasRemaining(); ) {
                    block = putExtent(out, block);
                }
                int given = Math.min(room, out.position());
                MemorySegment.copy(
                        out.putInt(0, out.position() - Integer.BYTES).array(), 0, buffer, JAVA_BYTE, 0, given);
                return new PreparedCommand.Outcome(given, null);
            });
        }

        /** Describes the blocks that are like the first, and returns where they end. One that is partly a hole is mapped. */
        private long putExtent(ByteBuffer out, long first) throws IOException {
            boolean isHole = false;
            long end = count;
            if (disk instanceof FileDisk file) {
                end = file.nextData(first * blockSize) / blockSize;
                isHole = end > first;
                if (!isHole) {
                    end = Math.max(first + 1, Math.ceilDiv(file.nextHole(first * blockSize), blockSize));
                }
            }
            long blocks = Math.min(end - first, MAX_BLOCKS);
            out.putLong(first).putInt((int) blocks).putInt(isHole ? 1 << 24 : 0);
            return first + blocks;
        }
    }
}
