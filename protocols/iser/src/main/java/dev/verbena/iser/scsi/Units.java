package dev.verbena.iser.scsi;

import static java.util.Objects.requireNonNullElse;

import dev.verbena.common.Counters;
import dev.verbena.common.Log;
import dev.verbena.iser.Disk;
import dev.verbena.iser.ScsiException;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** The disks of a target, by LUN. Thread-safe. */
public final class Units {
    /** The most data of one command. */
    public static final int MAX_TRANSFER = 1 << 20;

    public static final int MAX_LUNS = 256;

    private static final int FLAT_ADDRESSING = 0x4000;
    private static final int NORMAL_ACA_AND_LINK = 0x05;

    private final List<Blocks> units = new ArrayList<>();
    private final String targetName;
    private final Counters counters;

    public Units(String targetName, List<Disk> disks, boolean readOnly, Counters counters) {
        if (disks.isEmpty() || disks.size() > MAX_LUNS) {
            throw new IllegalArgumentException("a target has 1 to " + MAX_LUNS + " disks, not " + disks.size());
        }
        this.targetName = targetName;
        this.counters = counters;
        disks.forEach(disk -> units.add(new Blocks(disk, readOnly, counters)));
    }

    public int count() {
        return units.size();
    }

    /** Returns the number in a LUN field (SAM-5, 4.7), or -1 if it has more than one level. */
    public static int numberOf(long field) {
        int first = (int) (field >>> 48);
        return field << 16 != 0
                ? -1
                : first < MAX_LUNS ? first : (first & 0xC000) == FLAT_ADDRESSING ? first - FLAT_ADDRESSING : -1;
    }

    public static long fieldOf(int number) {
        return (long) (number < MAX_LUNS ? number : FLAT_ADDRESSING | number) << 48;
    }

    public boolean has(int lun) {
        return lun >= 0 && lun < units.size();
    }

    /**
     * Checks a command, without touching a disk.
     *
     * @param attentions what each LUN has yet to tell this initiator, from which it takes
     * @param offered how many bytes the initiator means to send
     */
    public Job prepare(int lun, ByteBuffer command, long offered, @Nullable Sense[] attentions) {
        Operation operation = Operation.of(Byte.toUnsignedInt(command.get(0)));
        counters.increment(operation == null ? "commands.unknown" : operation.counter);
        try {
            if (operation != Operation.INQUIRY
                    && operation != Operation.REPORT_LUNS
                    && operation != Operation.REQUEST_SENSE) {
                Sense.NO_SUCH_LUN.when(!has(lun));
                Sense attention = take(attentions, lun);
                attention.when(attention != Sense.NONE);
            }
            if (operation == null) {
                throw Sense.INVALID_OPCODE.toException();
            }
            Sense.INVALID_FIELD.when((command.get(operation.length - 1) & NORMAL_ACA_AND_LINK) != 0);
            return prepare(lun, new Descriptor(operation, command), offered, attentions);
        } catch (ScsiException e) {
            return Job.failing(Sense.encode(e.senseKey(), e.additionalSense()));
        }
    }

    private static Sense take(@Nullable Sense[] attentions, int lun) {
        Sense attention = requireNonNullElse(attentions[lun], Sense.NONE);
        attentions[lun] = null;
        return attention;
    }

    private Job prepare(int lun, Descriptor command, long offered, @Nullable Sense[] attentions) throws ScsiException {
        return switch (command.operation()) {
            case TEST_UNIT_READY -> Job.NOTHING;
            case INQUIRY -> Inquiry.answer(command, has(lun) ? units.get(lun) : null, targetName, lun);
            case REQUEST_SENSE -> {
                Sense sense = has(lun) ? take(attentions, lun) : Sense.NO_SUCH_LUN;
                yield Job.giving(command.has(1) ? sense.toDescriptors() : sense.toBytes(), command.byteAt(4));
            }
            case REPORT_LUNS -> Reports.luns(command, units.size());
            case REPORT_OPERATIONS -> Reports.operations(command);
            case READ_CAPACITY_10, READ_CAPACITY_16 -> Reports.capacity(command, units.get(lun));
            case MODE_SENSE_6, MODE_SENSE_10 -> Reports.modes(command, units.get(lun));
            case READ_6, READ_10, READ_12, READ_16 -> units.get(lun).read(command);
            case WRITE_6, WRITE_10, WRITE_12, WRITE_16 -> units.get(lun).write(command);
            case WRITE_AND_VERIFY_10, WRITE_AND_VERIFY_12, WRITE_AND_VERIFY_16 ->
                units.get(lun).writeAndVerify(command);
            case VERIFY_10, VERIFY_12, VERIFY_16 -> units.get(lun).verify(command);
            case SYNCHRONIZE_CACHE_10, SYNCHRONIZE_CACHE_16 -> units.get(lun).synchronize(command);
            case WRITE_SAME_10, WRITE_SAME_16 -> units.get(lun).writeSame(command, offered);
            case UNMAP -> units.get(lun).unmap(command);
        };
    }

    /** Runs a job, and turns its failure into a sense. */
    public Job.Outcome run(Job job, MemorySegment buffer) {
        try {
            return job.action().run(buffer);
        } catch (ScsiException e) {
            return new Job.Outcome(0, Sense.encode(e.senseKey(), e.additionalSense()));
        } catch (IOException e) {
            Log.warn("a disk failed: " + e);
            return new Job.Outcome(0, (job.room() > 0 ? Sense.READ_ERROR : Sense.WRITE_ERROR).toBytes());
        } catch (RuntimeException | Error e) {
            Log.warn("a disk failed", e);
            return new Job.Outcome(0, Sense.TARGET_FAILURE.toBytes());
        }
    }
}
