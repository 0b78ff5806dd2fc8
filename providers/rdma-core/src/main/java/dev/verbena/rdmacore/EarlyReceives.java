package dev.verbena.rdmacore;

import dev.verbena.spi.WorkRequest;
import java.util.ArrayList;
import java.util.List;

/**
 * Holds back receive completions that arrive before the connection is reported as established, since the application
 * could not yet send a reply. Guarded by the completion queue's monitor.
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
