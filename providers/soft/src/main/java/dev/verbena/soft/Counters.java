package dev.verbena.soft;

import java.util.Arrays;
import java.util.Map;
import java.util.concurrent.atomic.AtomicLongArray;
import java.util.stream.Collectors;

/** The values of the {@link Counter}s. Written under the worker's lock, and read without it. */
@SuppressWarnings("EnumOrdinal")
final class Counters {
    private final AtomicLongArray values = new AtomicLongArray(Counter.values().length);
    private final boolean ofDevice;
    private final Counter.Link link;

    Counters(boolean ofDevice, Counter.Link link) {
        this.link = link;
        this.ofDevice = ofDevice;
    }

    void add(Counter counter, long amount) {
        values.setOpaque(counter.ordinal(), values.getPlain(counter.ordinal()) + amount);
    }

    Map<String, Long> snapshot() {
        return Arrays.stream(Counter.values())
                .filter(counter -> ofDevice || counter.perQueuePair)
                .filter(counter -> counter.only == null || counter.only == link)
                .collect(Collectors.toMap(counter -> counter.key, counter -> values.getOpaque(counter.ordinal())));
    }
}
