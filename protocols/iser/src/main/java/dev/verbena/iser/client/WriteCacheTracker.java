package dev.verbena.iser.client;

import java.io.IOException;
import java.io.Serial;
import java.util.HashMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * Which acknowledged writes a disk's volatile cache may hold, and which it may have lost. Thread-safe.
 *
 * <p>A loss is not used up by a report, for then only one of several threads would learn of it. It lasts until the blocks are written again.
 */
final class WriteCacheTracker {
    private final BlockSet lost = new BlockSet();
    private final Map<ScsiCommand, Flush> flushes = new HashMap<>();

    /** What was acknowledged after the last flush was sent. */
    private BlockSet unflushed = new BlockSet();

    private boolean isOff;
    private int losses;

    /** Says whether the target is known to write through. */
    synchronized void setOff(boolean off) {
        isOff = off;
    }

    synchronized void onWritten(long from, long to) {
        if (!lost.isEmpty()) {
            lost.remove(from, to);
        }
        if (!isOff) {
            unflushed.add(from, to);
        }
    }

    synchronized boolean needsFlush() {
        return !unflushed.isEmpty();
    }

    synchronized void onFlushSent(ScsiCommand flush) {
        flushes.put(flush, new Flush(unflushed, loss()));
        unflushed = new BlockSet();
    }

    /** For a flush that has failed or will be sent again. */
    synchronized void onFlushUndone(ScsiCommand flush) {
        Flush undone = flushes.remove(flush);
        if (undone != null) {
            unflushed.takeAll(undone.covers);
        }
    }

    /** Returns why a flush that the target calls good has not made every earlier write durable, or else null. */
    synchronized @Nullable Loss onFlushed(ScsiCommand flush) {
        Flush done = flushes.remove(flush);
        // Blocks that were written again after it was sent are not lost any more, but it does not cover them.
        return done != null && done.earlierLoss != null ? done.earlierLoss : loss();
    }

    /** For when the target may have dropped what it had cached. */
    synchronized void onDoubt() {
        losses++;
        lost.takeAll(unflushed);
        flushes.values().forEach(flush -> lost.takeAll(flush.covers));
    }

    /** Returns a number that changes whenever the target may have dropped what it had cached. */
    synchronized int losses() {
        return losses;
    }

    private @Nullable Loss loss() {
        return lost.isEmpty() ? null : new Loss(lost.first(), lost.end());
    }

    private record Flush(BlockSet covers, @Nullable Loss earlierLoss) {}

    /** The failure of a flush that has itself done its work. */
    static final class Loss extends IOException {
        @Serial
        private static final long serialVersionUID = 1;

        private Loss(long from, long to) {
            super("the target may have restarted, or dropped its cache, and lost unflushed writes between bytes " + from
                    + " and " + to + "; write them again");
        }
    }
}
