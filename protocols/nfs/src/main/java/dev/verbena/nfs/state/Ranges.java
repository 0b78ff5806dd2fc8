package dev.verbena.nfs.state;

import static java.util.Objects.requireNonNull;

import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;

/** One owner's locks, which split and merge as POSIX's do. */
final class Ranges {
    /** Roughly what one costs on the heap. */
    static final int BYTES_EACH = 96;

    private final TreeMap<Long, Range> byFirst = new TreeMap<>(Long::compareUnsigned);

    int size() {
        return byFirst.size();
    }

    long bytes() {
        return (long) size() * BYTES_EACH;
    }

    private Collection<Range> overlapping(Range range) {
        Map.Entry<Long, Range> before = byFirst.floorEntry(range.first());
        boolean reaches =
                before != null && Long.compareUnsigned(before.getValue().last(), range.first()) >= 0;
        return byFirst.subMap(reaches ? requireNonNull(before).getKey() : range.first(), true, range.last(), true)
                .values();
    }

    /** Returns the first that would keep another owner from a lock. */
    Optional<Range> conflictWith(Range wanted) {
        return overlapping(wanted).stream()
                .filter(held -> held.exclusive() || wanted.exclusive())
                .findFirst();
    }

    /** Returns whether unlocking a range would cut a lock in two. */
    boolean isSplitBy(Range range) {
        return overlapping(range).stream()
                .limit(1)
                .anyMatch(held -> startsBefore(held, range) && endsAfter(held, range));
    }

    void unlock(Range range) {
        for (Range held : List.copyOf(overlapping(range))) {
            byFirst.remove(held.first());
            if (startsBefore(held, range)) {
                put(new Range(held.first(), range.first() - 1, held.exclusive()));
            }
            if (endsAfter(held, range)) {
                put(new Range(range.last() + 1, held.last(), held.exclusive()));
            }
        }
    }

    void lock(Range range) {
        unlock(range);
        Map.Entry<Long, Range> before = byFirst.lowerEntry(range.first());
        Map.Entry<Long, Range> after = byFirst.higherEntry(range.first());
        long first = before != null && joins(before.getValue(), range) ? before.getKey() : range.first();
        long last = range.last();
        if (after != null && joins(range, after.getValue())) {
            last = after.getValue().last();
            byFirst.remove(after.getKey());
        }
        put(new Range(first, last, range.exclusive()));
    }

    private void put(Range range) {
        byFirst.put(range.first(), range);
    }

    private static boolean joins(Range lower, Range higher) {
        return lower.last() + 1 == higher.first() && lower.exclusive() == higher.exclusive();
    }

    private static boolean startsBefore(Range one, Range other) {
        return Long.compareUnsigned(one.first(), other.first()) < 0;
    }

    private static boolean endsAfter(Range one, Range other) {
        return Long.compareUnsigned(one.last(), other.last()) > 0;
    }
}
