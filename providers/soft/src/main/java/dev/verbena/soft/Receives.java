package dev.verbena.soft;

import dev.verbena.spi.SharedReceiveQueueDriver;
import dev.verbena.spi.WorkQueue;
import dev.verbena.spi.WorkRequest;
import org.jspecify.annotations.Nullable;

/** The device's end of a receive queue, whether it has one queue pair or many. */
final class Receives implements SharedReceiveQueueDriver {
    private final SoftWorker worker;
    private final WorkQueue queue;
    private final Runnable onLow;
    private long taken;
    private int watermark;

    Receives(SoftWorker worker, WorkQueue queue, Runnable onLow) {
        this.worker = worker;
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
        if (left - 1 < watermark) {
            watermark = 0;
            onLow.run();
        }
        return request;
    }

    @Override
    public void flush() {
        // Receives are read in place when a message arrives.
    }

    @Override
    public void armLowWatermark(int level) {
        worker.locked(() -> watermark = level);
    }

    @Override
    public void close() {}
}
