package dev.verbena.iser.scsi;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import dev.verbena.iser.Disk;
import dev.verbena.iser.ScsiException;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;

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
            MemorySegment.copy(out.putInt(0, out.position() - Integer.BYTES).array(), 0, buffer, JAVA_BYTE, 0, given);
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
