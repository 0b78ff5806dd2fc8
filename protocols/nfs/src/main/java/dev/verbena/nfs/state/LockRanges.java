package dev.verbena.nfs.state;

import static java.util.Objects.requireNonNull;

import java.util.List;
import java.util.Map;
import java.util.TreeMap;

/** One owner's locks, which split and merge as POSIX's do. */
final class LockRanges {
    /** Roughly what one costs on the heap, with its entries in a {@link LockTree} and a {@link LockOwner}. */
    static final int BYTES_EACH = 208;

    private final TreeMap<Long, LockRange> byFirst = new TreeMap<>(Long::compareUnsigned);

    private final Listener listener;

    LockRanges(Listener listener) {
        this.listener = listener;
    }

    int size() {
        return byFirst.size();
    }

    long bytes() {
        return (long) size() * BYTES_EACH;
    }

    private List<LockRange> overlapping(LockRange range) {
        Map.Entry<Long, LockRange> before = byFirst.floorEntry(range.first());
        boolean reaches =
                before != null && Long.compareUnsigned(before.getValue().last(), range.first()) >= 0;
        long from = reaches ? requireNonNull(before).getKey() : range.first();
        return List.copyOf(byFirst.subMap(from, true, range.last(), true).values());
    }

    /** Returns whether unlocking a range would cut a lock in two. */
    boolean isSplitBy(LockRange range) {
        Map.Entry<Long, LockRange> before = byFirst.lowerEntry(range.first());
        return before != null && endsAfter(before.getValue(), range);
    }

    void unlock(LockRange range) {
        for (LockRange held : overlapping(range)) {
            remove(held);
            if (startsBefore(held, range)) {
                put(new LockRange(held.first(), range.first() - 1, held.exclusive()));
            }
            if (endsAfter(held, range)) {
                put(new LockRange(range.last() + 1, held.last(), held.exclusive()));
            }
        }
    }

    void lock(LockRange range) {
        unlock(range);
        Map.Entry<Long, LockRange> before = byFirst.lowerEntry(range.first());
        Map.Entry<Long, LockRange> after = byFirst.higherEntry(range.first());
        long first = range.first();
        long last = range.last();
        if (before != null && joins(before.getValue(), range)) {
            first = before.getKey();
            remove(before.getValue());
        }
        if (after != null && joins(range, after.getValue())) {
            last = after.getValue().last();
            remove(after.getValue());
        }
        put(new LockRange(first, last, range.exclusive()));
    }

    private void put(LockRange range) {
        byFirst.put(range.first(), range);
        listener.onAdded(range);
    }

    private void remove(LockRange range) {
        byFirst.remove(range.first());
        listener.onRemoved(range);
    }

    private static boolean joins(LockRange lower, LockRange higher) {
        return lower.last() + 1 == higher.first() && lower.exclusive() == higher.exclusive();
    }

    private static boolean startsBefore(LockRange one, LockRange other) {
        return Long.compareUnsigned(one.first(), other.first()) < 0;
    }

    private static boolean endsAfter(LockRange one, LockRange other) {
        return Long.compareUnsigned(one.last(), other.last()) > 0;
    }

    /** Hears of each change. A lock that is cut or extended is removed, and then added. */
    interface Listener {
        void onAdded(LockRange range);

        void onRemoved(LockRange range);
    }
}
