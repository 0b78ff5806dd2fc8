package dev.verbena.sdp.stream;

import dev.verbena.Worker;
import java.util.List;

/** What a selector can watch. Thread-safe. */
public interface Selectable {
    /** Returns the operations of a {@code SelectionKey} that would not block. A watcher that has run may not run again until this is asked. */
    int readyOperations();

    /** Returns the worker whose progress makes this ready. */
    Worker worker();

    /** Returns the callbacks for whenever readiness may have changed. They run on any thread, even under a lock, and must not block. */
    List<Runnable> watchers();
}
