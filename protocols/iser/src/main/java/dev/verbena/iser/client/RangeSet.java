package dev.verbena.iser.client;

import java.util.Map;
import java.util.TreeMap;

/** A set of numbers. An addition beyond {@link #LIMIT} separate ranges takes in the gaps between them. Not thread-safe. */
final class RangeSet {
    static final int LIMIT = 65_536;

    /** The end of each range, by its start. No two touch. */
    private final TreeMap<Long, Long> ends = new TreeMap<>();

    boolean isEmpty() {
        return ends.isEmpty();
    }

    long first() {
        return ends.firstKey();
    }

    long end() {
        return ends.lastEntry().getValue();
    }

    boolean contains(long number) {
        Map.Entry<Long, Long> range = ends.floorEntry(number);
        return range != null && number < range.getValue();
    }

    /** Returns whether it has taken in the gaps. */
    boolean add(long from, long to) {
        Map.Entry<Long, Long> last = ends.floorEntry(to);
        if (from == to || (last != null && last.getKey() <= from && to <= last.getValue())) {
            return false;
        }
        long first = from;
        long end = to;
        for (; last != null && last.getValue() >= from; last = ends.floorEntry(to)) {
            first = Math.min(first, last.getKey());
            end = Math.max(end, last.getValue());
            ends.remove(last.getKey());
        }
        ends.put(first, end);
        boolean isOver = ends.size() > LIMIT;
        if (isOver) {
            ends.put(first(), end());
            ends.tailMap(first(), false).clear();
        }
        return isOver;
    }

    /** Moves all of another set into this one. */
    void takeAll(RangeSet other) {
        other.ends.forEach(this::add);
        other.ends.clear();
    }

    void remove(long from, long to) {
        for (Map.Entry<Long, Long> last;
                from < to && (last = ends.lowerEntry(to)) != null && last.getValue() > from; ) {
            ends.remove(last.getKey());
            if (last.getKey() < from) {
                ends.put(last.getKey(), from);
            }
            if (last.getValue() > to) {
                ends.put(to, last.getValue());
            }
        }
    }
}
