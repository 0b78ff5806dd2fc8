package dev.verbena.nfs.directory;

import dev.verbena.common.Threads;
import dev.verbena.nfs.AttributeChanges;
import dev.verbena.nfs.NfsException;
import java.io.IOException;
import java.time.Duration;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.Optional;

/**
 * Reads the clock that gives files their ctime. That clock is coarse, so each method returns only when it has moved on. No
 * change before the call then has a later ctime than the result, and every change after the call has.
 */
final class ChangeClock {
    /** The tick of a file system that keeps whole seconds. */
    private static final Duration LONGEST_TICK = Duration.ofSeconds(1).plus(Generations.TICK);

    private ChangeClock() {}

    /**
     * Asks the file system, whose clock may be another machine's, by setting a directory's atime. That moves its ctime.
     *
     * @throws NfsException if the file system is read-only, or the directory is another user's
     */
    static Instant readByTouching(OpenDescriptor directory) throws IOException {
        Instant time = touch(directory);
        for (long left = LONGEST_TICK.dividedBy(Generations.TICK);
                left > 0 && !touch(directory).isAfter(time);
                left--) {
            Threads.sleep(Generations.TICK);
        }
        return time;
    }

    private static Instant touch(OpenDescriptor directory) throws NfsException {
        directory.setTimes(Optional.of(AttributeChanges.NOW), Optional.empty());
        return new Stat(directory).changed();
    }

    /** Takes this machine's clock for that of the file system that a file is on. */
    static Instant readLocally(Stat file) throws IOException {
        Instant time = Instant.now();
        boolean isWholeSeconds = file.changed().equals(file.changed().truncatedTo(ChronoUnit.SECONDS));
        Threads.sleep(isWholeSeconds ? LONGEST_TICK : Generations.TICK);
        return time;
    }
}
