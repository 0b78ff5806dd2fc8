package dev.verbena.run.guard;

import java.util.Comparator;
import java.util.HashMap;
import java.util.Map;
import java.util.NavigableMap;
import java.util.TreeMap;
import java.util.function.Predicate;
import java.util.function.Supplier;
import java.util.stream.Stream;

/** A map from ranges that finds those which overlap another. Ranges are kept by their magnitude, so one long range does not slow the search among short ones. */
final class RangeIndex<T> {
    private static final Comparator<Range> ORDER =
            Comparator.comparingLong(Range::start).thenComparingLong(Range::length);

    /** By a power of two that is above the lengths. */
    private final Map<Long, NavigableMap<Range, T>> byBound = new HashMap<>();

    private NavigableMap<Range, T> mapFor(Range range) {
        return byBound.computeIfAbsent(2 * Long.highestOneBit(range.length()), _ -> new TreeMap<>(ORDER));
    }

    T getOrAdd(Range range, Supplier<T> fresh) {
        return mapFor(range).computeIfAbsent(range, _ -> fresh.get());
    }

    void remove(Range range) {
        mapFor(range).remove(range);
    }

    void removeIf(Predicate<T> which) {
        byBound.values().forEach(map -> map.values().removeIf(which));
    }

    int size() {
        return byBound.values().stream().mapToInt(Map::size).sum();
    }

    Stream<T> overlapping(Range range) {
        return byBound.entrySet().stream()
                .flatMap(each -> each
                        .getValue()
                        .subMap(new Range(range.start() - each.getKey(), 0), new Range(range.end(), 0))
                        .entrySet()
                        .stream())
                .filter(each -> each.getKey().overlaps(range))
                .map(Map.Entry::getValue);
    }
}
