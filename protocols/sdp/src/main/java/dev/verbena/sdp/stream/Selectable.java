package dev.verbena.sdp.stream;

/** What a selector can watch. Thread-safe. */
public interface Selectable {
    /** Returns the operations of a {@code SelectionKey} that would not block. */
    int readyOperations();

    /**
     * Registers a callback for whenever readiness may have changed. It can run on any thread, even under a stream's lock, and must
     * not block.
     */
    void watch(Runnable watcher);

    void unwatch(Runnable watcher);
}
