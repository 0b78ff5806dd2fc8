package dev.verbena.spi;

import org.jspecify.annotations.Nullable;

/** A completion queue. One thread at a time calls {@link #refill} and {@link #next}; the rest is thread-safe. */
public interface CompletionQueueDriver {
    /** Tries, without blocking or allocating, to have {@code wanted} completions ready. */
    void refill(int wanted);

    /** Takes the oldest completed request, or returns null. */
    @Nullable
    WorkRequest next();

    boolean hasCompletions();

    /**
     * Asks for one {@link Events#onCompletion} when the next completion arrives. The wider of two requests holds.
     *
     * @param solicitedOnly whether only solicited receives and errors count
     */
    void arm(boolean solicitedOnly);

    /**
     * Changes the depth, on the consumer's thread. Called only on a device with {@link dev.verbena.Feature#COMPLETION_QUEUE_RESIZE}.
     *
     * @return false, with nothing changed, if more completions are waiting than would fit
     */
    default boolean resize(int depth) {
        throw new UnsupportedOperationException("resizing");
    }

    void close();

    /** What happens to a completion queue. */
    interface Events {
        void onCompletion();

        /** A completion was lost. The provider also ends each queue pair that reports here. */
        void onOverrun();
    }
}
