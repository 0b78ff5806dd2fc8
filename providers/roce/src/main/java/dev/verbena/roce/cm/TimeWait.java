package dev.verbena.roce.cm;

import dev.verbena.soft.SoftWorker;
import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.Optional;
import java.util.SequencedMap;
import org.jspecify.annotations.Nullable;

/** Recently finished REQs and SIDR_REQs, so that a late duplicate starts nothing, and a lost REJ or SIDR_REP is sent again. */
final class TimeWait {
    static final int MAX_ENTRIES = 1024;

    /** Longer than Linux retransmits a REQ. */
    private static final long LIFETIME_NANOS = Duration.ofSeconds(90).toNanos();

    private final SoftWorker worker;
    private final SequencedMap<ConnectionManager.RemoteId, Entry> entries = new LinkedHashMap<>();

    TimeWait(SoftWorker worker) {
        this.worker = worker;
    }

    void add(ConnectionManager.RemoteId key, @Nullable Mad answer) {
        entries.putLast(key, new Entry(worker.now() + LIFETIME_NANOS, answer));
        if (entries.size() > MAX_ENTRIES) {
            entries.pollFirstEntry();
        }
    }

    boolean has(ConnectionManager.RemoteId key) {
        Entry entry = entries.get(key);
        return entry != null && worker.now() - entry.expiry < 0;
    }

    Optional<Mad> answerTo(ConnectionManager.RemoteId key) {
        return Optional.ofNullable(entries.get(key)).map(Entry::answer);
    }

    private record Entry(long expiry, @Nullable Mad answer) {}
}
