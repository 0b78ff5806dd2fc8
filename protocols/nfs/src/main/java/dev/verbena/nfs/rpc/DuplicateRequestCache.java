package dev.verbena.nfs.rpc;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import dev.verbena.common.Counters;
import java.lang.foreign.MemorySegment;
import java.net.InetAddress;
import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.concurrent.CompletableFuture;
import java.util.function.BooleanSupplier;
import java.util.function.LongSupplier;
import java.util.zip.CRC32C;
import org.jspecify.annotations.Nullable;

/**
 * The results of recent non-idempotent calls, which must not run twice. It outlives connections, since a client sends a call again
 * on a new one, from another port. Thread-safe.
 */
public final class DuplicateRequestCache {
    static final int ENTRIES = 32_768;

    private static final Duration LIFETIME = Duration.ofMinutes(10);
    private static final int CHECKED_BYTES = 1024;

    private final Counters counters;
    private final LongSupplier clock;
    private final LinkedHashMap<Key, Entry> entries = new LinkedHashMap<>();

    public DuplicateRequestCache(Counters counters, LongSupplier clock) {
        this.counters = counters;
        this.clock = clock;
    }

    /**
     * Runs a procedure that writes its results to the reply, or writes those of its first run.
     *
     * @param procedure returns false if it did nothing, and a repeated call should run
     */
    public void once(RpcCall call, BooleanSupplier procedure) {
        Key key = keyOf(call, call.in().rest());
        Entry own = new Entry(clock.getAsLong(), new CompletableFuture<>());
        for (Entry first; (first = enter(key, own)) != null; ) {
            // Linux never repeats a call on one connection, so a copy of one that is still running needs an answer too.
            byte[] results = first.results.join();
            if (results != null) {
                counters.increment("replays");
                call.out().putFixed(results);
                return;
            }
        }
        int start = call.out().position();
        try {
            if (procedure.getAsBoolean()) {
                own.results.complete(call.out().written().asSlice(start).toArray(JAVA_BYTE));
            }
        } finally {
            if (!own.results.isDone()) {
                forget(key, own);
            }
        }
    }

    /** Transaction IDs repeat, between the programs of one host too, so the caller and the arguments count as well. */
    private static Key keyOf(RpcCall call, MemorySegment arguments) {
        CRC32C checksum = new CRC32C();
        checksum.update(arguments
                .asSlice(0, Math.min(arguments.byteSize(), CHECKED_BYTES))
                .toArray(JAVA_BYTE));
        return new Key(
                call.peer().address.getAddress(),
                call.xid(),
                call.procedure(),
                call.credentials().uid(),
                (int) arguments.byteSize(),
                (int) checksum.getValue());
    }

    private synchronized @Nullable Entry enter(Key key, Entry own) {
        while (!entries.isEmpty() && own.made - entries.firstEntry().getValue().made > LIFETIME.toNanos()) {
            entries.pollFirstEntry();
        }
        Entry first = entries.putIfAbsent(key, own);
        if (entries.size() > ENTRIES) {
            entries.pollFirstEntry();
        }
        return first;
    }

    private synchronized void forget(Key key, Entry entry) {
        entries.remove(key, entry);
        entry.results.complete(null);
    }

    private record Key(InetAddress host, int xid, int procedure, int uid, int length, int checksum) {}

    private record Entry(long made, CompletableFuture<byte @Nullable []> results) {}
}
