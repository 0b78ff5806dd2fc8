package dev.verbena.iser.scsi;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * A SCSI command that has been validated, and has yet to run.
 *
 * @param dataOutLength how many bytes it wants from the initiator
 * @param maxDataInLength the most that it gives back
 * @param fastPath tries to produce all of that data without blocking, and returns whether the command is then done
 * @param changes the bytes of the disk that it may change
 */
public record PreparedCommand(
        int dataOutLength,
        int maxDataInLength,
        Action action,
        @Nullable Predicate<MemorySegment> fastPath,
        Extent changes) {
    static final PreparedCommand NOTHING = new PreparedCommand(0, 0, (InMemory) _ -> Outcome.GOOD);

    PreparedCommand(int dataOutLength, int maxDataInLength, Action action) {
        this(dataOutLength, maxDataInLength, action, null, Extent.NONE);
    }

    static PreparedCommand changing(Extent extent, int dataOutLength, Action action) {
        return new PreparedCommand(dataOutLength, 0, action, null, extent);
    }

    /** Gives as much of a report as was asked for. */
    static PreparedCommand giving(byte[] report, long allowed) {
        int length = (int) Math.min(report.length, allowed);
        return new PreparedCommand(0, length, (InMemory) buffer -> {
            MemorySegment.copy(report, 0, buffer, JAVA_BYTE, 0, length);
            return new Outcome(length, null);
        });
    }

    public static PreparedCommand failing(byte[] sense) {
        return new PreparedCommand(0, 0, (InMemory) _ -> new Outcome(0, sense));
    }

    /** Returns whether it loses nothing by running after others of its kind on one thread. */
    public boolean mayBeBatched() {
        return action instanceof BufferedWrite;
    }

    public boolean usesDisk() {
        return !(action instanceof InMemory);
    }

    /**
     * A range of a disk, in bytes.
     *
     * @param atomic whether no other command may change the range meanwhile
     */
    public record Extent(long offset, long length, boolean atomic) {
        static final Extent NONE = new Extent(0, 0);

        Extent(long offset, long length) {
            this(offset, length, false);
        }

        boolean overlaps(Extent other) {
            return Math.max(offset, other.offset) < Math.min(offset + length, other.offset + other.length);
        }
    }

    /** May block. */
    public interface Action {
        /** Runs it on the bytes that came, which may be too few, or on room for those that it gives. */
        Outcome run(MemorySegment buffer) throws IOException;
    }

    private interface InMemory extends Action {}

    /** A short write to the cache of a regular file. Linux runs those of one file one at a time anyway. */
    interface BufferedWrite extends Action {}

    /**
     * What came of it.
     *
     * @param sense null if the status is GOOD
     */
    @SuppressWarnings("ArrayRecordComponent") // It is never compared.
    public record Outcome(int given, byte @Nullable [] sense) {
        public static final Outcome GOOD = new Outcome(0, null);
    }
}
