package dev.verbena.iser.scsi;

import dev.verbena.common.Counters;
import dev.verbena.common.Log;
import dev.verbena.iser.Disk;
import dev.verbena.iser.ScsiException;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;
import java.util.function.IntPredicate;
import org.jspecify.annotations.Nullable;

/** The disks of a target, by LUN. Thread-safe. */
public final class LogicalUnits {
    /** The most data of one command. */
    public static final int MAX_TRANSFER = 1 << 20;

    public static final int MAX_LUNS = 256;

    private static final int FLAT_ADDRESSING = 0x4000;
    private static final int NORMAL_ACA_AND_LINK = 0x05;

    public final String targetName;
    public final Counters counters;
    private final List<LogicalUnit> units = new ArrayList<>();
    private final LunsByInitiator<String> fences;

    public LogicalUnits(
            String targetName, List<Disk> disks, List<DiskIdentity> identities, boolean readOnly, Counters counters) {
        this.targetName = targetName;
        this.counters = counters;
        BitSet changed = new BitSet();
        for (int lun = 0; lun < disks.size(); lun++) {
            units.add(new LogicalUnit(lun, disks.get(lun), identities.get(lun), readOnly, counters));
            changed.set(lun, identities.get(lun).lunHasChanged());
        }
        fences = new LunsByInitiator<>(changed);
    }

    /** Throws {@code IllegalArgumentException} unless these can be the disks of a target. */
    public static void check(List<Disk> disks) {
        if (disks.isEmpty() || disks.size() > MAX_LUNS) {
            throw new IllegalArgumentException("a target has 1 to " + MAX_LUNS + " disks, not " + disks.size());
        }
        disks.forEach(BlockCommands::countOf);
    }

    public int count() {
        return units.size();
    }

    public List<Disk> disks() {
        return units.stream().map(unit -> unit.disk).toList();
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

    /**
     * Begins a session's nexus, with the unit attentions that SAM-5 asks for (6.3.1 and 6.3.4).
     *
     * @param knowsOfStart holds for the LUNs whose power on this initiator port has heard of in an earlier session
     */
    public ItNexus connect(
            String initiatorName, Log.Peer peer, List<Permission> permissions, IntPredicate knowsOfStart) {
        ItNexus nexus = new ItNexus(
                permissions,
                units.stream().map(unit -> unit.modes.settings).toList(),
                units.stream().mapToLong(unit -> unit.blocks.count()).toArray(),
                new WriteFence(fences, initiatorName, peer));
        nexus.luns().forEach(lun -> {
            boolean knows = knowsOfStart.test(lun);
            nexus.raise(lun, knows ? Sense.NEXUS_LOSS : Sense.POWER_ON);
            // It may have grown while this initiator was cut off.
            if (knows && units.get(lun).blocks.count() != units.get(lun).firstCount) {
                nexus.raise(lun, Sense.CAPACITY_CHANGED);
            }
            if (!knows && units.get(lun).identity.lunHadAnother()) {
                nexus.raise(lun, Sense.INQUIRY_CHANGED);
                nexus.raise(lun, Sense.LUNS_CHANGED);
            }
        });
        return nexus;
    }

    /** Finds the disks that have grown. Each session learns of that with its next command. It may block. */
    public void followGrowth() {
        for (LogicalUnit unit : units) {
            try {
                unit.followGrowth();
            } catch (RuntimeException e) {
                Log.warn("a disk failed", e);
            }
        }
    }

    /** Puts a disk's settings back to their defaults. */
    public void reset(int lun) {
        units.get(lun).modes.reset();
    }

    /**
     * Checks a command, without touching a disk.
     *
     * @param offered how many bytes the initiator means to send
     */
    public PreparedCommand prepare(int lun, ByteBuffer command, long offered, ItNexus nexus) {
        ScsiOperation operation = operationOf(command, 0);
        counters.increment(counterOf(operation));
        if (operation != null) {
            nexus.fence.onCommand(lun, operation, (command.get(1) & 1) != 0);
        }
        try {
            if (operation != ScsiOperation.INQUIRY
                    && operation != ScsiOperation.REPORT_LUNS
                    && operation != ScsiOperation.REQUEST_SENSE) {
                Sense condition = takeCondition(lun, nexus);
                condition.when(condition != Sense.NONE);
            }
            if (operation == null) {
                throw Sense.INVALID_OPCODE.toException();
            }
            Sense.INVALID_FIELD.when((command.get(operation.length - 1) & NORMAL_ACA_AND_LINK) != 0);
            return prepare(lun, new Cdb(operation, command), offered, nexus);
        } catch (ScsiException e) {
            return PreparedCommand.failing(Sense.encode(e.senseKey(), e.additionalSense()));
        }
    }

    private static @Nullable ScsiOperation operationOf(ByteBuffer bytes, int at) {
        return ScsiOperation.of(Byte.toUnsignedInt(bytes.get(at)), bytes.get(at + 1) & 0x1F);
    }

    private static String counterOf(@Nullable ScsiOperation operation) {
        return operation == null ? "commands.unknown" : operation.counter;
    }

    /** Returns the name under which the command at an offset is counted. */
    public static String counterOf(ByteBuffer bytes, int at) {
        return counterOf(operationOf(bytes, at));
    }

    private Sense takeCondition(int lun, ItNexus nexus) {
        return nexus.has(lun)
                ? nexus.take(
                        lun,
                        units.get(lun).modes.settings,
                        units.get(lun).blocks.count())
                : Sense.NO_SUCH_LUN;
    }

    private PreparedCommand prepare(int lun, Cdb command, long offered, ItNexus nexus) throws ScsiException {
        return switch (command.operation()) {
            case INQUIRY -> Inquiry.answer(command, nexus.has(lun) ? units.get(lun) : null, targetName);
            case REQUEST_SENSE -> {
                Sense sense = takeCondition(lun, nexus);
                yield PreparedCommand.giving(
                        command.has(1) ? sense.toDescriptors() : sense.toBytes(), command.byteAt(4));
            }
            case REPORT_LUNS -> ReportCommands.luns(command, nexus);
            default -> {
                if (command.operation().changesMedium()) {
                    nexus.fence.checkWrite(lun);
                }
                yield units.get(lun).prepare(command, offered, nexus, nexus.mayWrite(lun));
            }
        };
    }

    /** Gives a command its place among the writes of all sessions, or returns null if it needs none. */
    public WriteOrder.@Nullable Ticket takeTicket(int lun, PreparedCommand prepared, ItNexus nexus, boolean isOrdered) {
        return prepared.changes().length() > 0 || (isOrdered && nexus.has(lun))
                ? units.get(lun).writes.take(nexus, prepared.changes(), isOrdered)
                : null;
    }

    /** Runs a command, and turns its failure into a sense. */
    public PreparedCommand.Outcome run(PreparedCommand prepared, MemorySegment buffer) {
        try {
            return prepared.action().run(buffer);
        } catch (ScsiException e) {
            return new PreparedCommand.Outcome(0, Sense.encode(e.senseKey(), e.additionalSense()));
        } catch (IOException e) {
            Log.warn("a disk failed: " + e);
            return new PreparedCommand.Outcome(
                    0, (prepared.maxDataInLength() > 0 ? Sense.READ_ERROR : Sense.WRITE_ERROR).toBytes());
        } catch (RuntimeException | Error e) {
            Log.warn("a disk failed", e);
            return new PreparedCommand.Outcome(0, Sense.TARGET_FAILURE.toBytes());
        }
    }
}
