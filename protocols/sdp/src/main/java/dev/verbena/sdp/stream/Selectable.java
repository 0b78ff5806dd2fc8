package dev.verbena.sdp.stream;

import dev.verbena.Worker;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** What a selector can watch. Thread-safe. */
public abstract class Selectable {
    /** The worker whose progress makes this ready, if any. */
    public final @Nullable Worker worker;

    /** The callbacks for whenever readiness may have changed. They run on any thread, even under a lock, and must not block. */
    public final List<Runnable> watchers;

    protected Selectable(@Nullable Worker worker, List<Runnable> watchers) {
        this.worker = worker;
        this.watchers = watchers;
    }

    /** Returns the operations of a {@code SelectionKey} that would not block. A watcher that has run may not run again until this is asked. */
    public abstract int readyOperations();
}
