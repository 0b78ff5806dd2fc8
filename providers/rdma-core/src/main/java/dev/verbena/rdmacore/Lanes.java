package dev.verbena.rdmacore;

import org.jspecify.annotations.Nullable;

/**
 * Finds the work queue that a completion belongs to. The high half of a request's ID is its lane's number, which is not used
 * again for a long time, so late completions of a queue that was reset or closed find nothing.
 */
final class Lanes {
    private volatile @Nullable Entry[] entries = new Entry[64];
    private int size;
    private int next;

    /** Under the device's lock. Returns the high half of the lane's IDs, in place. */
    long add(Lane lane) {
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
        table[next & (table.length - 1)] = new Entry(next, lane);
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
    Lane find(long id) {
        @Nullable Entry[] table = entries;
        int number = (int) (id >>> Integer.SIZE);
        Entry entry = table[number & (table.length - 1)];
        return entry != null && entry.number == number ? entry.lane : null;
    }

    /** Takes completions, under the monitor of their queue. */
    interface Lane {
        /** {@code index} is the low half of the request's ID. */
        void onCompletion(long completion, int index, NativeCompletionQueue queue);
    }

    private record Entry(int number, Lane lane) {}
}
