package dev.verbena.iser.scsi;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * A command that was found to be in order, and has yet to run.
 *
 * @param takes how many bytes it wants from the initiator
 * @param room the most that it gives back
 * @param shortcut tries to fill all that room without blocking, and returns whether that has done the job
 */
public record Job(
        int takes, int room, Action action, @Nullable Predicate<MemorySegment> shortcut) {
    static final Job NOTHING = new Job(0, 0, _ -> Outcome.GOOD);

    Job(int takes, int room, Action action) {
        this(takes, room, action, null);
    }

    /** Gives as much of a report as was asked for. */
    static Job giving(byte[] report, long allowed) {
        int length = (int) Math.min(report.length, allowed);
        return new Job(0, length, buffer -> {
            MemorySegment.copy(report, 0, buffer, JAVA_BYTE, 0, length);
            return new Outcome(length, null);
        });
    }

    public static Job failing(byte[] sense) {
        return new Job(0, 0, _ -> new Outcome(0, sense));
    }

    /** May block. */
    public interface Action {
        /** Runs it on the bytes that came, which may be too few, or on room for those that it gives. */
        Outcome run(MemorySegment buffer) throws IOException;
    }

    /**
     * What came of it.
     *
     * @param sense null if the status is GOOD
     */
    @SuppressWarnings("ArrayRecordComponent") // It is never compared.
    public record Outcome(int given, byte @Nullable [] sense) {
        static final Outcome GOOD = new Outcome(0, null);
    }
}
