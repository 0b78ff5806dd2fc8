package dev.verbena;

import java.lang.invoke.VarHandle;
import java.time.Duration;
import java.util.concurrent.atomic.AtomicBoolean;
import org.jspecify.annotations.Nullable;

/**
 * An action that a {@link Worker} runs on request or at a time, as often as it is asked. Thread-safe.
 *
 * <p>Requests that come before a run begins share that run, and it sees all that the requesting threads wrote. Once the device is closing,
 * requests do nothing.
 */
public final class Task {
    static final long NO_DEADLINE = Long.MIN_VALUE;

    final Worker worker;
    final Runnable action;
    final AtomicBoolean queued = new AtomicBoolean();

    /** The link of the {@link EventLoop}'s queue. */
    @Nullable
    Task next;

    // Written under the loop's monitor.
    volatile long deadlineNanos = NO_DEADLINE;
    long timerOrder;

    Task(Worker worker, Runnable action) {
        this.worker = worker;
        this.action = action;
    }

    /** Has the action run soon. Takes no lock, and allocates only if the worker's thread must be started. */
    public void schedule() {
        worker.loop.enqueue(this);
    }

    /** Has the action run after a delay, as {@link #scheduleAt} does. */
    public void scheduleAfter(Duration delay) {
        scheduleAt(worker.waiting.deadlineAfter(delay));
    }

    /**
     * Has the action run at a {@linkplain Device#nanoTime time of the device's clock}. A task has one time, and keeps the earlier of two. So
     * this is cheap enough to call for every message, and an action that finds itself early asks again.
     */
    public void scheduleAt(long nanoTime) {
        // The loop clears the time and then runs the action. So either this sees the time gone, or that run sees the
        // caller's writes.
        VarHandle.fullFence();
        if (!isDueBy(nanoTime)) {
            worker.loop.addTimer(this, nanoTime == NO_DEADLINE ? nanoTime + 1 : nanoTime);
        }
    }

    /** Forgets the time, if the task has one. A run that is already queued still happens. */
    public void cancel() {
        worker.loop.cancelTimer(this);
    }

    boolean isDueBy(long nanoTime) {
        long deadline = deadlineNanos;
        return deadline != NO_DEADLINE && deadline - nanoTime <= 0;
    }
}
