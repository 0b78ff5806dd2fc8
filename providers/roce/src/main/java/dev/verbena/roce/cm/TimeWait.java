package dev.verbena.roce.cm;

import dev.verbena.soft.Engine;
import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.Optional;
import java.util.SequencedMap;
import org.jspecify.annotations.Nullable;

/** The requests that are lately done with, so that a late copy of one starts nothing, and a lost refusal is sent again. */
final class TimeWait {
    static final int MAX_ENTRIES = 1024;

    /** Longer than Linux repeats a REQ. */
    private static final long LIFETIME_NANOS = Duration.ofSeconds(90).toNanos();

    private final Engine engine;
    private final SequencedMap<ConnectionManager.RemoteId, Entry> entries = new LinkedHashMap<>();

    TimeWait(Engine engine) {
        this.engine = engine;
    }

    void add(ConnectionManager.RemoteId key, @Nullable Mad answer) {
        entries.putLast(key, new Entry(engine.now() + LIFETIME_NANOS, answer));
        if (entries.size() > MAX_ENTRIES) {
            entries.pollFirstEntry();
        }
    }

    boolean has(ConnectionManager.RemoteId key) {
        Entry entry = entries.get(key);
        return entry != null && engine.now() - entry.expiry < 0;
    }

    Optional<Mad> answerTo(ConnectionManager.RemoteId key) {
        return Optional.ofNullable(entries.get(key)).map(Entry::answer);
    }

    private record Entry(long expiry, @Nullable Mad answer) {}
}
