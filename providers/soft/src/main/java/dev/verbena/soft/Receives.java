package dev.verbena.soft;

import dev.verbena.spi.SharedReceiveQueueDriver;
import dev.verbena.spi.WorkQueue;
import dev.verbena.spi.WorkRequest;
import org.jspecify.annotations.Nullable;

/** The device's end of a receive queue, whether it has one queue pair or many. Their worker's lock guards it. */
final class Receives implements SharedReceiveQueueDriver {

    private final WorkQueue queue;
    private final Runnable onLow;
    private volatile int watermark;
    private long taken;

    Receives(WorkQueue queue, Runnable onLow) {
        this.queue = queue;
        this.onLow = onLow;
    }

    @Nullable
    WorkRequest peek() {
        return queue.published() == taken ? null : queue.at(taken);
    }

    @Nullable
    WorkRequest take() {
        long left = queue.published() - taken;
        if (left == 0) {
            return null;
        }
        WorkRequest request = queue.at(taken++);
        if (left - 1 < watermark && disarmIfBelow(left - 1)) {
            onLow.run();
        }
        return request;
    }

    private synchronized boolean disarmIfBelow(long left) {
        boolean isBelow = left < watermark;
        watermark = isBelow ? 0 : watermark;
        return isBelow;
    }

    @Override
    public void flush() {
        // Receives are read in place when a message arrives.
    }

    @Override
    public synchronized void armLowWatermark(int level) {
        watermark = level;
    }

    @Override
    public void close() {}
}
