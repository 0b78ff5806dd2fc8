package dev.verbena.internal.connection;

import dev.verbena.CompletionMonitor;
import dev.verbena.Task;
import java.time.Duration;

/**
 * Fills the {@link ReceiveBacklog} of a connection whose program is not receiving. A sender marks the fragment that spends its last
 * credit as solicited, which schedules a task of the worker here. A program that keeps receiving is left alone, so that its messages
 * are copied only once.
 */
final class BacklogFiller {
    /** How long the program must have taken nothing. */
    private static final Duration DELAY = Duration.ofMillis(10);

    private final Endpoint endpoint;
    private final Task task;

    // Written under the monitor.
    private long takenAtLastLook = -1;
    private volatile long dueNanos;

    BacklogFiller(Endpoint endpoint) {
        this.endpoint = endpoint;
        task = endpoint.queuePair.worker().newTask(this::run);
        dueNanos = endpoint.device.nanoTime();
    }

    /** Any thread may call this, also a provider's. It does not block. */
    void schedule() {
        task.scheduleAt(dueNanos);
    }

    void cancel() {
        task.cancel();
    }

    private void run() {
        CompletionMonitor monitor = endpoint.monitor;
        if (!monitor.tryEnter()) {
            task.scheduleAfter(DELAY);
            return;
        }
        try {
            monitor.drain();
            if (endpoint.receiver.fragmentsTaken != takenAtLastLook) {
                takenAtLastLook = endpoint.receiver.fragmentsTaken;
                dueNanos = endpoint.device.deadlineAfter(DELAY);
            } else if (endpoint.hasPassed(dueNanos)) {
                endpoint.receiver.fillBacklog();
            }
        } catch (IllegalStateException deviceIsClosing) {
            // That ends the connection too.
        } finally {
            // Schedules the next run, if the peer still has no credit.
            monitor.exit();
        }
    }
}
