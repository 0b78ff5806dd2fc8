package dev.verbena.rdmacore;

import org.jspecify.annotations.Nullable;

/**
 * Maps a completion's {@code wr_id} to its work queue. The high half of the ID is the queue's number, which is not
 * reused for a long time, so late completions of a queue that was reset or closed find nothing.
 *
 * <p>Changes need the device's lock. Any thread may call {@link #find} without a lock.
 */
final class WorkQueueTable {
    private volatile @Nullable Entry[] entries = new Entry[64];
    private int size;
    private int next;

    /** Under the device's lock. Returns the queue's tag: its number, shifted into the high half of a {@code wr_id}. */
    long add(CompletionSink sink) {
        @Nullable Entry[] table = entries;
        if (2 * ++size > table.length) {
            // Numbers that differ in their low bits still do with one bit more.
            table = new Entry[2 * table.length];
            for (Entry entry : entries) {
                if (entry != null) {
                    table[entry.number & (table.length - 1)] = entry;
                }
            }
        }
        do {
            next++;
        } while (table[next & (table.length - 1)] != null);
        table[next & (table.length - 1)] = new Entry(next, sink);
        entries = table;
        return (long) next << Integer.SIZE;
    }

    /** Under the device's lock. */
    void remove(long tag) {
        if (find(tag) != null) {
            entries[(int) (tag >>> Integer.SIZE) & (entries.length - 1)] = null;
            size--;
        }
    }

    @Nullable
    CompletionSink find(long id) {
        @Nullable Entry[] table = entries;
        int number = (int) (id >>> Integer.SIZE);
        Entry entry = table[number & (table.length - 1)];
        return entry != null && entry.number == number ? entry.sink : null;
    }

    /** Handles work completions, under the monitor of their completion queue. */
    interface CompletionSink {
        /** {@code index} is the low half of the request's ID. */
        void onCompletion(long completion, int index, NativeCompletionQueue queue);
    }

    private record Entry(int number, CompletionSink sink) {}
}
