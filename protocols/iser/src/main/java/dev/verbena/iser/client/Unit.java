package dev.verbena.iser.client;

import static java.nio.charset.StandardCharsets.US_ASCII;

import dev.verbena.Region;
import dev.verbena.common.Log;
import dev.verbena.iser.ScsiException;
import dev.verbena.iser.scsi.Sense;
import dev.verbena.iser.scsi.Units;
import java.io.IOException;
import java.net.ProtocolException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;

/**
 * A target's disk as the initiator knows it, and the commands for it.
 *
 * @param maxUnmap the most blocks of one UNMAP, or 0 if unmapping would not leave zeros
 */
public record Unit(int lun, long size, int blockSize, boolean readOnly, String serial, int maxTransfer, long maxUnmap) {
    private static final int MAX_LUN = 0x3FFF;
    private static final int REPORT_BYTES = 255;
    private static final int LUN_LIST_BYTES = 8 * 1025;
    private static final int READS_ZEROS_WHEN_UNMAPPED = 0xC0;

    public static List<Integer> listDisks(Asker target) throws IOException {
        ByteBuffer list = target.ask(0, descriptor(12, 0xA0).putInt(6, LUN_LIST_BYTES), LUN_LIST_BYTES);
        List<Integer> disks = new ArrayList<>();
        for (int at = 8; at < Math.min(LUN_LIST_BYTES, 8 + Integer.toUnsignedLong(list.getInt(0))); at += Long.BYTES) {
            int lun = Units.numberOf(list.getLong(at));
            if (lun >= 0 && isDisk(target, lun)) {
                disks.add(lun);
            }
        }
        return disks;
    }

    private static boolean isDisk(Asker target, int lun) throws IOException {
        return target.ask(lun, descriptor(6, 0x12).putChar(3, (char) REPORT_BYTES), REPORT_BYTES)
                        .get(0)
                == 0;
    }

    public static Unit inquire(Asker target, int lun) throws IOException {
        if (lun < 0 || lun > MAX_LUN) {
            throw new IllegalArgumentException("a LUN is a number from 0 to " + MAX_LUN + ", not " + lun);
        }
        if (!isDisk(target, lun)) {
            throw new IOException("the target has no disk at LUN " + lun + "; it has " + listDisks(target));
        }
        return describe(target, lun);
    }

    /** Returns whether its LUN still has this disk, as far as a target can tell. */
    boolean isStillThere(Asker target) throws IOException {
        Unit now = isDisk(target, lun) ? describe(target, lun) : null;
        return now != null && now.size == size && now.blockSize == blockSize && now.serial.equals(serial);
    }

    private static Unit describe(Asker target, int lun) throws IOException {
        ByteBuffer capacity =
                target.ask(lun, descriptor(16, 0x9E).put(1, (byte) 0x10).putInt(10, 32), 32);
        long blocks = capacity.getLong(0) + 1;
        int blockSize = capacity.getInt(8);
        if (Integer.bitCount(blockSize) != 1
                || blockSize < 512
                || blockSize > 65_536
                || blocks <= 0
                || blocks > Long.MAX_VALUE / blockSize) {
            throw new ProtocolException("the target gives LUN " + lun + " a size that cannot be");
        }
        ByteBuffer modes =
                askIfKnown(target, lun, descriptor(6, 0x1A).put(2, (byte) 0x3F).put(4, (byte) REPORT_BYTES));
        ByteBuffer serial = page(target, lun, 0x80);
        ByteBuffer limits = page(target, lun, 0xB0);
        long mostBlocks = Integer.toUnsignedLong(limits.getInt(8));
        return new Unit(
                lun,
                blocks * blockSize,
                blockSize,
                modes.get(2) < 0,
                Log.printable(US_ASCII.decode(serial.slice(4, Math.min(serial.getChar(2), REPORT_BYTES - 4)))
                        .toString()
                        .trim()),
                (int) (mostBlocks == 0 ? Units.MAX_TRANSFER : Math.min(mostBlocks * blockSize, Units.MAX_TRANSFER)),
                (capacity.get(14) & READS_ZEROS_WHEN_UNMAPPED) == READS_ZEROS_WHEN_UNMAPPED
                        ? Integer.toUnsignedLong(limits.getInt(20))
                        : 0);
    }

    private static ByteBuffer descriptor(int length, int opcode) {
        return ByteBuffer.allocate(length).put(0, (byte) opcode);
    }

    private static ByteBuffer page(Asker target, int lun, int page) throws IOException {
        return askIfKnown(
                target,
                lun,
                descriptor(6, 0x12).put(1, (byte) 1).put(2, (byte) page).putChar(3, (char) REPORT_BYTES));
    }

    /** Returns zeros for a report that the target lacks. */
    private static ByteBuffer askIfKnown(Asker target, int lun, ByteBuffer descriptor) throws IOException {
        try {
            return target.ask(lun, descriptor, REPORT_BYTES);
        } catch (ScsiException e) {
            if (e.senseKey() != Sense.ILLEGAL_REQUEST) {
                throw e;
            }
            return ByteBuffer.allocate(REPORT_BYTES);
        }
    }

    public void requireBlocks(long offset, long length) {
        if (offset % blockSize != 0 || length % blockSize != 0 || offset < 0 || length < 0 || length > size - offset) {
            throw new IllegalArgumentException(length + " bytes at " + offset + " are not whole blocks of " + blockSize
                    + " within the disk's " + size + " bytes");
        }
    }

    public Command transfer(boolean writes, long offset, Region memory, long at, int length) {
        byte[] descriptor = descriptor(16, writes ? 0x8A : 0x88)
                .putLong(2, offset / blockSize)
                .putInt(10, length / blockSize)
                .array();
        Command command = new Command(lun, descriptor, writes, memory, at, length).on(this);
        command.needsAll = true;
        return command;
    }

    public void flush(Initiator initiator) throws IOException {
        initiator.await(initiator.start(new Command(lun, descriptor(10, 0x35).array(), false, null, 0, 0).on(this)));
    }

    /** Returns false if the disk cannot. */
    public boolean unmap(Initiator initiator, long offset, long length) throws IOException {
        long end = (offset + length) / blockSize;
        for (long first = offset / blockSize; maxUnmap > 0 && first < end; first += maxUnmap) {
            try (Piece piece = Piece.take(initiator)) {
                piece.bytes(24)
                        .asByteBuffer()
                        .putChar((char) 22)
                        .putChar((char) 16)
                        .putInt(0)
                        .putLong(first)
                        .putInt((int) Math.min(maxUnmap, end - first))
                        .putInt(0);
                piece.start(new Command(
                                        lun,
                                        descriptor(10, 0x42)
                                                .putChar(7, (char) 24)
                                                .array(),
                                        true,
                                        piece.buffer,
                                        0,
                                        24)
                                .on(this))
                        .await();
            }
        }
        return maxUnmap > 0;
    }

    /** Runs a command that returns a report. */
    public interface Asker {
        /** Returns that many bytes, with zeros behind the report. */
        ByteBuffer ask(int lun, ByteBuffer descriptor, int length) throws IOException;
    }
}
