package dev.verbena.soft;

import java.time.Duration;

/** An action that runs once, in a poll iteration at or after its deadline. It can be set again without allocating. */
public final class Timer {
    final Runnable action;
    long dueNanos;

    /** Its place in the heap, or -1. */
    int index = -1;

    private final SoftWorker worker;

    Timer(SoftWorker worker, Runnable action) {
        this.worker = worker;
        this.action = action;
    }

    /** Sets the deadline, in place of any earlier setting. */
    public void start(Duration delay) {
        startAt(worker.now() + delay.toNanos());
    }

    /** The same for a time of the worker's clock. */
    public void startAt(long nanoTime) {
        cancel();
        dueNanos = nanoTime;
        worker.schedule(this);
    }

    /** Sets the deadline, unless an earlier one is set. */
    public void startBy(long nanoTime) {
        if (!isRunning() || nanoTime - dueNanos < 0) {
            startAt(nanoTime);
        }
    }

    public void cancel() {
        if (isRunning()) {
            worker.cancel(this);
        }
    }

    public boolean isRunning() {
        return index >= 0;
    }
}
