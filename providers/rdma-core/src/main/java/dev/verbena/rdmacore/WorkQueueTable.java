package dev.verbena.rdmacore;

import org.jspecify.annotations.Nullable;

/**
 * Maps a completion's {@code wr_id} to its work queue. The high half of the ID is the queue's number, which is not
 * reused for a long time, so late completions of a queue that was reset or closed find nothing.
 *
 * <p>Changes need the device's lock. Any thread may call {@link #find} without a lock.
 */
final class WorkQueueTable {
    private final NumberTable<CompletionSink> sinks = new NumberTable<>();
    private int next;

    /** Under the device's lock. Returns the queue's tag: its number, shifted into the high half of a {@code wr_id}. It is never 0. */
    long add(CompletionSink sink) {
        do {
            next++;
        } while (next == 0 || sinks.find(next) != null);
        sinks.add(next, sink);
        return (long) next << Integer.SIZE;
    }

    /** Under the device's lock. */
    void remove(long tag) {
        CompletionSink sink = find(tag);
        if (sink != null) {
            sinks.remove((int) (tag >>> Integer.SIZE), sink);
        }
    }

    @Nullable
    CompletionSink find(long id) {
        return sinks.find((int) (id >>> Integer.SIZE));
    }

    /** Handles work completions, under the monitor of their completion queue. */
    interface CompletionSink {
        /** {@code index} is the low half of the request's ID. */
        void onCompletion(long completion, int index, NativeCompletionQueue queue);
    }
}
