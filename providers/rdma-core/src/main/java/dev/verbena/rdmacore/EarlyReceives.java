package dev.verbena.rdmacore;

import dev.verbena.spi.WorkRequest;
import java.util.ArrayList;
import java.util.List;

/**
 * Holds back messages that overtake the connection manager's last event, since their queue pair could not answer them yet.
 * Guarded by the completion queue.
 */
final class EarlyReceives {
    private final NativeCompletionQueue completions;
    private final List<WorkRequest> held = new ArrayList<>(0);
    private boolean holding;

    EarlyReceives(NativeCompletionQueue completions) {
        this.completions = completions;
    }

    void hold() {
        synchronized (completions) {
            holding = true;
        }
    }

    void add(WorkRequest receive) {
        if (holding) {
            held.add(receive);
        } else {
            completions.add(receive, false);
        }
    }

    void release() {
        synchronized (completions) {
            holding = false;
            held.forEach(this::add);
            held.clear();
        }
    }
}
