package dev.verbena.rdmacore;

import dev.verbena.Failure;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** What is known of a queue pair's end before it is reported, and what has to wait until then. Thread-safe. */
final class Ending {
    private final List<Runnable> waiting = new ArrayList<>(0);
    private @Nullable Failure cause;
    private boolean noted;
    private boolean finished;

    /** Returns whether this is news. */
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

    void then(Runnable action) {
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
