package dev.verbena.common;

import dev.verbena.Verbena;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.LongAdder;
import java.util.function.ObjLongConsumer;
import org.jspecify.annotations.Nullable;

/** Named counts, and the latencies of what they count. The names come from the code, never from a peer. Thread-safe. */
public final class Counters {
    private static final long UNTIMED = Long.MIN_VALUE;

    private final Map<String, LongAdder> counts = new ConcurrentHashMap<>();
    private volatile @Nullable ObjLongConsumer<String> latencies;

    /** Starts with names that show even while they are 0. */
    public Counters(String... names) {
        for (String name : names) {
            add(name, 0);
        }
    }

    /** Returns a count itself, for a caller that adds to it too often to look it up each time. */
    public LongAdder named(String name) {
        LongAdder count = counts.get(name);
        return count != null ? count : counts.computeIfAbsent(name, _ -> new LongAdder());
    }

    public void add(String name, long amount) {
        named(name).add(amount);
    }

    public void increment(String name) {
        add(name, 1);
    }

    public void observeLatencies(ObjLongConsumer<String> observer) {
        latencies = observer;
    }

    /** Returns what {@link #stopTiming} takes. The clock is not read while nobody observes. */
    public long startTiming() {
        return latencies == null ? UNTIMED : Verbena.nanoTime();
    }

    public void stopTiming(String name, long began) {
        ObjLongConsumer<String> observer = latencies;
        if (observer != null && began != UNTIMED) {
            observer.accept(name, Verbena.nanoTime() - began);
        }
    }

    /** Returns a copy, to which the caller may add. */
    public Map<String, Long> snapshot() {
        Map<String, Long> copy = new TreeMap<>();
        counts.forEach((name, count) -> copy.put(name, count.sum()));
        return copy;
    }
}
