package dev.verbena.sdp.stream;

/** What a selector can watch. Thread-safe. */
public interface Selectable {
    /** Returns the operations of a {@code SelectionKey} that would not block. */
    int readyOperations();

    /** Has something run whenever that may have changed. It must not block. */
    void watch(Runnable watcher);

    void unwatch(Runnable watcher);
}
