package dev.verbena.iser.scsi;

import dev.verbena.common.Counters;
import dev.verbena.common.Log;
import dev.verbena.iser.Disk;
import dev.verbena.iser.ScsiException;
import java.io.IOException;

/** One disk of a target, with the parts that answer its commands. Thread-safe. */
final class LogicalUnit {
    final Disk disk;
    final DiskIdentity identity;
    final BlockCommands blocks;
    final ModePages modes;
    final WriteOrder writes;

    /** The blocks that it had when the target started. */
    final long firstCount;

    private final int lun;

    LogicalUnit(int lun, Disk disk, DiskIdentity identity, boolean readOnly, Counters counters) {
        this.disk = disk;
        this.identity = identity;
        blocks = new BlockCommands(disk, readOnly, counters);
        this.lun = lun;
        firstCount = blocks.count();
        modes = new ModePages(blocks);
        writes = WriteOrder.of(disk);
    }

    /** May block. */
    void followGrowth() {
        try {
            if (blocks.followGrowth()) {
                Log.info("LUN " + lun + " has grown to " + blocks.count() * blocks.blockSize + " bytes");
            }
        } catch (IOException goneOrCut) {
            // The size stays, and the commands that meet the fault report it.
        }
    }

    /** Looks at the disk first, so that a rescan right after the file has grown finds the new size. */
    private PreparedCommand capacity(Cdb command) throws ScsiException {
        int length = ReportCommands.capacity(command, blocks).maxDataInLength();
        return new PreparedCommand(0, length, buffer -> {
            followGrowth();
            return ReportCommands.capacity(command, blocks).action().run(buffer);
        });
    }

    /** Makes a report fail while the disk's file is gone. */
    private PreparedCommand ifReady(PreparedCommand report) {
        if (!(disk instanceof FileDisk file)) {
            return report;
        }
        return new PreparedCommand(0, report.maxDataInLength(), buffer -> {
            try {
                file.requireIntact(1);
            } catch (IOException e) {
                Log.warn("a disk is not ready: " + e.getMessage());
                throw Sense.NOT_READY.toException();
            }
            return report.action().run(buffer);
        });
    }

    /** Checks a command that needs the LUN to be there. */
    PreparedCommand prepare(Cdb command, long offered, ItNexus nexus, boolean mayWrite) throws ScsiException {
        if (command.operation().changesMedium()) {
            Sense.WRITE_PROTECTED.when(blocks.readOnly || !mayWrite);
            Sense.SOFTWARE_PROTECTED.when(modes.isWriteProtected());
        }
        return switch (command.operation()) {
            case TEST_UNIT_READY -> ifReady(PreparedCommand.NOTHING);
            case REPORT_OPERATIONS -> ReportCommands.operations(command);
            case READ_CAPACITY_10, READ_CAPACITY_16 ->
                ifReady(disk instanceof FileDisk ? capacity(command) : ReportCommands.capacity(command, blocks));
            case GET_LBA_STATUS ->
                new ReportCommands.ProvisioningMap(disk, blocks.blockSize, blocks.count()).report(command);
            case MODE_SENSE_6, MODE_SENSE_10 -> modes.sense(command, mayWrite);
            case MODE_SELECT_6, MODE_SELECT_10 -> modes.select(command, nexus, mayWrite);
            case READ_6, READ_10, READ_12, READ_16 -> blocks.read(command);
            case WRITE_6, WRITE_10, WRITE_12, WRITE_16 -> blocks.write(command);
            case WRITE_AND_VERIFY_10, WRITE_AND_VERIFY_12, WRITE_AND_VERIFY_16 -> blocks.writeAndVerify(command);
            case VERIFY_10, VERIFY_12, VERIFY_16 -> blocks.verify(command);
            case COMPARE_AND_WRITE -> blocks.compareAndWrite(command, offered);
            case SYNCHRONIZE_CACHE_10, SYNCHRONIZE_CACHE_16 -> blocks.synchronize(command);
            case WRITE_SAME_10, WRITE_SAME_16 -> blocks.writeSame(command, offered);
            case UNMAP -> blocks.unmap(command);
            case FORMAT_UNIT -> blocks.format(command);
            case SEND_DIAGNOSTIC -> blocks.diagnose(command);
            case INQUIRY, REQUEST_SENSE, REPORT_LUNS ->
                throw new IllegalArgumentException("the target answers " + command.operation());
        };
    }
}
