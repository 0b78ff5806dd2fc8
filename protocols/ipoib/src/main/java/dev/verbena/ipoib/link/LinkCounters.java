package dev.verbena.ipoib.link;

import static java.util.Objects.requireNonNull;

import java.util.Collections;
import java.util.EnumMap;
import java.util.EnumSet;
import java.util.Locale;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.atomic.AtomicLong;

/** A link's counters. Only the polling thread adds to them, and any thread may read them. */
final class LinkCounters {
    enum Count {
        PACKETS_SENT,
        PACKETS_SENT_CONNECTED,
        PACKETS_RECEIVED,
        BYTES_SENT,
        BYTES_RECEIVED,
        PACKETS_FRAGMENTED,
        DROPPED_MALFORMED,
        DROPPED_NOT_ADMITTED,
        DROPPED_OVERLOAD,
        DROPPED_TOO_BIG,
        DROPPED_UNRESOLVED,
        DROPPED_UNSENT,
        DROPPED_BY_HOST,
        ADDRESS_CONFLICTS,
        CONNECTIONS_MADE,
        CONNECTIONS_ACCEPTED,
        CONNECTIONS_FAILED,
        CONNECTIONS_OPEN,
        REQUESTS_CROSSED,
        GROUPS_REFUSED,
        NEIGHBOURS_KNOWN
    }

    private final Map<Count, AtomicLong> counts = new EnumMap<>(Count.class);

    LinkCounters() {
        EnumSet.allOf(Count.class).forEach(name -> counts.put(name, new AtomicLong()));
    }

    void add(Count name, long amount) {
        AtomicLong count = requireNonNull(counts.get(name));
        count.setRelease(count.getPlain() + amount);
    }

    void increment(Count name) {
        add(name, 1);
    }

    Map<String, Long> snapshot() {
        Map<String, Long> copy = new TreeMap<>();
        counts.forEach((name, count) ->
                copy.put(name.name().toLowerCase(Locale.ROOT).replace("dropped_", "dropped."), count.get()));
        return Collections.unmodifiableMap(copy);
    }
}
