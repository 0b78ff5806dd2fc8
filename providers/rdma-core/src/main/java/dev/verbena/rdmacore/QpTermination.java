package dev.verbena.rdmacore;

import dev.verbena.Failure;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Records why a queue pair is failing until its end is reported, and defers actions until then. Thread-safe: pollers
 * record failures, and the holder of the device's lock reports the end.
 */
final class QpTermination {
    private final List<Runnable> waiting = new ArrayList<>(0);
    private @Nullable Failure cause;
    private boolean noted;
    private boolean finished;

    /**
     * Records a failure, or a flush if {@code failure} is null. Returns true for the first record, and for the first
     * with a cause.
     */
    synchronized boolean note(@Nullable Failure failure) {
        boolean news = !noted || (cause == null && failure != null);
        noted = true;
        cause = cause != null ? cause : failure;
        return news;
    }

    synchronized boolean isNoted() {
        return noted;
    }

    synchronized @Nullable Failure cause() {
        return cause;
    }

    /** Runs an action once the end has been reported. */
    void afterEnd(Runnable action) {
        synchronized (this) {
            if (!finished) {
                waiting.add(action);
                return;
            }
        }
        action.run();
    }

    void finish() {
        List<Runnable> due;
        synchronized (this) {
            finished = true;
            due = List.copyOf(waiting);
            waiting.clear();
        }
        due.forEach(Runnable::run);
    }

    synchronized void reset() {
        cause = null;
        noted = false;
        finished = false;
    }
}
