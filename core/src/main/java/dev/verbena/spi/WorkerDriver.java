package dev.verbena.spi;

import dev.verbena.RdmaException;

/**
 * One shard of a device. Thread-safe, and closes with its device. A queue pair belongs to the worker of its completion queues, and a shared
 * receive queue to that of its queue pairs.
 */
public interface WorkerDriver {
    /** Returns one for each core, up to 8. */
    static int defaultCount() {
        return Math.min(Runtime.getRuntime().availableProcessors(), 8);
    }

    CompletionQueueDriver createCompletionQueue(int depth, CompletionQueueDriver.Events events) throws RdmaException;

    /** Does a bounded amount of this worker's work on the calling thread, without blocking. Returns how many sockets and timers were ready. */
    default int progress() {
        return 0;
    }

    /** Called between two calls of {@link #progress} that found no work. It may block for up to {@code nanos}, or until there is work. */
    default void idle(long nanos) {
        Thread.onSpinWait();
    }

    /**
     * Says that a thread sleeps until this worker wakes it.
     *
     * @param isPolled whether another thread is calling {@link #progress}, or is likely to soon. That is no promise
     */
    default void beginSleep(boolean isPolled) {}

    /** Undoes one {@link #beginSleep}. */
    default void endSleep() {}

    /**
     * Says that several threads have been woken and have not run yet. They are likely to post, so the worker may hold back what is posted
     * for a moment, and send it in one batch. Calls may overlap, and an {@link #endBatch} may overtake the call that it undoes.
     */
    default void beginBatch() {}

    /** Undoes one {@link #beginBatch}. */
    default void endBatch() {}
}
