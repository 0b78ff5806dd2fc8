package dev.verbena.iser.scsi;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import dev.verbena.common.Counters;
import dev.verbena.common.Log;
import dev.verbena.iser.Disk;
import dev.verbena.iser.ScsiException;
import dev.verbena.iser.scsi.PreparedCommand.Extent;
import dev.verbena.iser.scsi.PreparedCommand.Outcome;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemoryLayout;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;

/** The commands that read and change one disk (SBC-3, 5). */
final class BlockCommands {
    /** These keep a command well inside an initiator's timeout. */
    static final int MAX_WRITE_SAME_BLOCKS = 0xFFFF;

    static final int MAX_UNMAP = 512 << 20;
    static final int MAX_UNMAP_RANGES = 256;
    static final int MAX_COMPARE_AND_WRITE_BLOCKS = 1;

    /** Copying this much takes about as long as waking another thread to do it. */
    private static final int MAX_SHORTCUT = 64 * 1024;

    private static final int PROTECTION = 0xE0;
    private static final int FORCE_UNIT_ACCESS = 0x08;
    private static final int COMPARES = 0x02;
    private static final int COMPARES_WITH_ONE_BLOCK = 0x04;
    private static final int MAY_UNMAP = 0x08;
    private static final int ANCHOR_AND_OBSOLETE = 0x16;
    private static final int NO_DATA = 0x01;
    private static final int PROTECTION_AND_PARAMETERS = 0xD0;
    private static final int SELF_TEST_CODE = 0xE0;
    private static final int SELF_TEST = 0x04;
    private static final int UNMAP_HEADER = 8;
    private static final int UNMAP_RANGE = 16;

    final int blockSize;
    final boolean readOnly;

    private final Disk disk;
    private final Counters counters;

    /** Only grows, so a range that was checked stays on the disk. */
    private volatile long count;

    BlockCommands(Disk disk, boolean readOnly, Counters counters) {
        this.disk = disk;
        this.readOnly = readOnly || disk.isReadOnly();
        this.counters = counters;
        blockSize = disk.blockSize();
        count = countOf(disk);
    }

    long count() {
        return count;
    }

    /** Asks the disk for its size, which may block, and returns whether it has grown. */
    synchronized boolean followGrowth() throws IOException {
        if (disk instanceof FileDisk file) {
            file.followGrowth();
        }
        long found = disk.size() / blockSize;
        if (found <= count) {
            return false;
        }
        count = found;
        return true;
    }

    static long countOf(Disk disk) {
        int blockSize = requireBlockSize(disk.blockSize());
        if (disk.size() <= 0 || disk.size() % blockSize != 0) {
            throw new IllegalArgumentException(
                    "a disk of " + disk.size() + " bytes is not one or more whole blocks of " + blockSize);
        }
        return disk.size() / blockSize;
    }

    static int requireBlockSize(int bytes) {
        if (bytes != 512 && bytes != 4096) {
            throw new IllegalArgumentException("a block has 512 or 4096 bytes, not " + bytes);
        }
        return bytes;
    }

    private long offsetOf(long first, long blocks) throws ScsiException {
        Sense.OUT_OF_RANGE.when(first < 0 || first > count || blocks > count - first);
        return first * blockSize;
    }

    /** Checks a command's range, and returns its bytes. */
    private int lengthOf(Cdb command, int limit) throws ScsiException {
        Sense.INVALID_FIELD.when(command.hasOption(PROTECTION));
        offsetOf(command.lba(), command.blocks());
        Sense.INVALID_FIELD.when(command.blocks() > limit / blockSize);
        return (int) command.blocks() * blockSize;
    }

    PreparedCommand read(Cdb command) throws ScsiException {
        int length = lengthOf(command, LogicalUnits.MAX_TRANSFER);
        long offset = command.lba() * blockSize;
        boolean fromMedium = command.hasOption(FORCE_UNIT_ACCESS) && !readOnly;
        if (length == 0) {
            return PreparedCommand.NOTHING;
        }
        PreparedCommand.Action action = buffer -> {
            if (fromMedium) {
                flush();
            }
            disk.read(offset, buffer);
            counters.add("bytes_read", length);
            return new Outcome(length, null);
        };
        return !fromMedium && length <= MAX_SHORTCUT && disk instanceof FileDisk file
                ? new PreparedCommand(0, length, action, buffer -> readIfCached(file, offset, buffer), Extent.NONE)
                : new PreparedCommand(0, length, action);
    }

    private boolean readIfCached(FileDisk file, long offset, MemorySegment buffer) {
        boolean done = file.readIfCached(offset, buffer);
        counters.add("bytes_read", done ? buffer.byteSize() : 0);
        return done;
    }

    PreparedCommand write(Cdb command) throws ScsiException {
        return write(command, command.hasOption(FORCE_UNIT_ACCESS), false);
    }

    PreparedCommand writeAndVerify(Cdb command) throws ScsiException {
        Sense.INVALID_FIELD.when(command.has(COMPARES_WITH_ONE_BLOCK));
        return write(command, true, true);
    }

    private PreparedCommand write(Cdb command, boolean durable, boolean verifies) throws ScsiException {
        int length = lengthOf(command, LogicalUnits.MAX_TRANSFER);
        long offset = command.lba() * blockSize;
        PreparedCommand.Action action = buffer -> {
            // An initiator that sends too little learns of it by the residual.
            MemorySegment data = buffer.asSlice(0, buffer.byteSize() - buffer.byteSize() % blockSize);
            store(offset, data, durable);
            return verifies ? compare(offset, (int) data.byteSize(), data) : Outcome.GOOD;
        };
        if (!durable && length <= MAX_SHORTCUT && disk instanceof FileDisk file && file.isRegularFile()) {
            action = (PreparedCommand.BufferedWrite) action::run;
        }
        return PreparedCommand.changing(new Extent(offset, length), length, action);
    }

    private void store(long offset, MemorySegment data, boolean durable) throws IOException {
        if (data.byteSize() > 0) {
            disk.write(offset, data);
            counters.add("bytes_written", data.byteSize());
        }
        if (durable) {
            flush();
        }
    }

    /** SBC-3, 5.2. */
    PreparedCommand compareAndWrite(Cdb command, long offered) throws ScsiException {
        int length = lengthOf(command, MAX_COMPARE_AND_WRITE_BLOCKS * blockSize);
        Sense.INVALID_FIELD.when(offered != 2L * length);
        long offset = command.lba() * blockSize;
        boolean durable = command.hasOption(FORCE_UNIT_ACCESS);
        return length == 0
                ? PreparedCommand.NOTHING
                : PreparedCommand.changing(new Extent(offset, length, true), 2 * length, data -> {
                    Outcome outcome = compare(offset, length, data.asSlice(0, length));
                    if (outcome.sense() == null) {
                        store(offset, data.asSlice(length), durable);
                    }
                    return outcome;
                });
    }

    /** The default format, which SBC-3 requires (5.3). How far it alters the medium is left to the disk, and this one keeps it. */
    PreparedCommand format(Cdb command) throws ScsiException {
        Sense.INVALID_FIELD.when(command.has(PROTECTION_AND_PARAMETERS));
        return PreparedCommand.NOTHING;
    }

    /** The default self-test, which reads the first and the last block. There are no diagnostic pages. */
    PreparedCommand diagnose(Cdb command) throws ScsiException {
        Sense.INVALID_FIELD.when(command.has(SELF_TEST_CODE) || command.shortAt(3) != 0);
        return !command.has(SELF_TEST)
                ? PreparedCommand.NOTHING
                : new PreparedCommand(0, 0, _ -> {
                    try {
                        compare(0, blockSize, MemorySegment.NULL);
                        return compare((count - 1) * blockSize, blockSize, MemorySegment.NULL);
                    } catch (ScsiException e) {
                        throw Sense.SELF_TEST_FAILED.toException();
                    }
                });
    }

    PreparedCommand verify(Cdb command) throws ScsiException {
        Sense.INVALID_FIELD.when(command.has(COMPARES_WITH_ONE_BLOCK) && !command.has(COMPARES));
        int length = lengthOf(command, LogicalUnits.MAX_TRANSFER);
        long offset = command.lba() * blockSize;
        int takes = !command.has(COMPARES)
                ? 0
                : command.has(COMPARES_WITH_ONE_BLOCK) ? Math.min(length, blockSize) : length;
        return new PreparedCommand(takes, 0, expected -> {
            Sense.INVALID_FIELD_IN_PDU.when(expected.byteSize() < takes);
            return compare(offset, length, expected);
        });
    }

    /** Reads a range, and holds it against a pattern that repeats, if there is one. */
    private Outcome compare(long offset, int length, MemorySegment pattern) throws ScsiException {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment found = arena.allocate(length);
            if (length > 0) {
                disk.read(offset, found);
            }
            for (long at = 0; pattern.byteSize() > 0 && at < length; at += pattern.byteSize()) {
                long difference = found.asSlice(at, pattern.byteSize()).mismatch(pattern);
                if (difference >= 0) {
                    return new Outcome(0, Sense.MISCOMPARE.toBytes((int) difference));
                }
            }
            return Outcome.GOOD;
        } catch (IOException e) {
            Log.warn("a disk failed: " + e);
            throw Sense.READ_ERROR.toException();
        }
    }

    PreparedCommand synchronize(Cdb command) throws ScsiException {
        offsetOf(command.lba(), command.blocks());
        return readOnly
                ? PreparedCommand.NOTHING
                : new PreparedCommand(0, 0, _ -> {
                    flush();
                    return Outcome.GOOD;
                });
    }

    void flush() throws IOException {
        disk.flush();
        counters.increment("flushes");
    }

    PreparedCommand writeSame(Cdb command, long offered) throws ScsiException {
        Sense.INVALID_FIELD.when(command.has(ANCHOR_AND_OBSOLETE)
                || (command.has(NO_DATA) && command.operation() != ScsiOperation.WRITE_SAME_16));
        int length = lengthOf(command, MAX_WRITE_SAME_BLOCKS * blockSize);
        int takes = command.has(NO_DATA) ? 0 : blockSize;
        Sense.INVALID_FIELD.when(length == 0 || offered != takes);
        long offset = command.lba() * blockSize;
        boolean mayUnmap = command.has(MAY_UNMAP);
        return PreparedCommand.changing(new Extent(offset, length), takes, block -> {
            try (Arena arena = Arena.ofConfined()) {
                MemorySegment pattern = arena.allocate(Math.min(length, LogicalUnits.MAX_TRANSFER));
                if (mayUnmap && pattern.asSlice(0, takes).mismatch(block) < 0) {
                    disk.discard(offset, length);
                } else {
                    fill(offset, length, pattern, block);
                }
            }
            return Outcome.GOOD;
        });
    }

    private void fill(long offset, int length, MemorySegment pattern, MemorySegment block) throws IOException {
        pattern.elements(MemoryLayout.sequenceLayout(blockSize, JAVA_BYTE)).forEach(one -> one.copyFrom(block));
        for (long done = 0; done < length; done += pattern.byteSize()) {
            store(offset + done, pattern.asSlice(0, Math.min(pattern.byteSize(), length - done)), false);
        }
    }

    PreparedCommand unmap(Cdb command) throws ScsiException {
        Sense.INVALID_FIELD.when(command.has(1));
        int takes = command.shortAt(7);
        return takes == 0
                ? PreparedCommand.NOTHING
                : PreparedCommand.changing(new Extent(0, count * blockSize), takes, data -> {
                    for (Range range : rangesOf(data.asByteBuffer())) {
                        disk.discard(range.offset, range.length);
                    }
                    return Outcome.GOOD;
                });
    }

    /** Checks them all before any is touched. */
    private List<Range> rangesOf(ByteBuffer list) throws ScsiException {
        Sense.PARAMETER_LIST_LENGTH.when(list.limit() < UNMAP_HEADER);
        int named = Math.min(list.getChar(2), list.limit() - UNMAP_HEADER) / UNMAP_RANGE;
        Sense.INVALID_PARAMETER.when(named > MAX_UNMAP_RANGES);
        List<Range> ranges = new ArrayList<>();
        for (int at = UNMAP_HEADER; at < UNMAP_HEADER + named * UNMAP_RANGE; at += UNMAP_RANGE) {
            long blocks = Integer.toUnsignedLong(list.getInt(at + Long.BYTES));
            ranges.add(new Range(offsetOf(list.getLong(at), blocks), blocks * blockSize));
        }
        ranges.removeIf(range -> range.length == 0);
        Sense.INVALID_PARAMETER.when(ranges.stream().mapToLong(Range::length).sum() > MAX_UNMAP);
        return ranges;
    }

    private record Range(long offset, long length) {}
}
