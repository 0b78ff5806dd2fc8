package dev.verbena.nfs.rpc;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import dev.verbena.common.Counters;
import dev.verbena.nfs.xdr.XdrReader;
import dev.verbena.nfs.xdr.XdrWriter;
import java.lang.foreign.MemorySegment;
import java.net.InetAddress;
import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.Optional;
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
     * Runs a procedure that writes its results to {@code out}, or writes those of its first run.
     *
     * @param procedure returns false if it did nothing, and a repeated call should run
     */
    public void once(CallHeader call, XdrReader arguments, XdrWriter out, BooleanSupplier procedure) {
        Key key = keyOf(call, arguments.rest());
        while (true) {
            Entry own = new Entry(clock.getAsLong(), new CompletableFuture<>());
            Entry first = enter(key, own);
            if (first == null) {
                run(key, own, out, procedure);
                return;
            }
            // Linux never repeats a call on one connection, so a copy of one that is still running needs an answer too.
            Optional<byte[]> results = first.results.join();
            if (results.isPresent()) {
                counters.increment("replays");
                out.putFixed(results.get());
                return;
            }
        }
    }

    private void run(Key key, Entry entry, XdrWriter out, BooleanSupplier procedure) {
        int start = out.position();
        Optional<byte[]> results = Optional.empty();
        try {
            if (procedure.getAsBoolean()) {
                results = Optional.of(out.written().asSlice(start).toArray(JAVA_BYTE));
            }
        } finally {
            if (results.isEmpty()) {
                forget(key, entry);
            }
            entry.results.complete(results);
        }
    }

    /** Transaction IDs repeat, between the programs of one host too, so the caller and the arguments count as well. */
    private static Key keyOf(CallHeader call, MemorySegment arguments) {
        CRC32C checksum = new CRC32C();
        checksum.update(arguments
                .asSlice(0, Math.min(arguments.byteSize(), CHECKED_BYTES))
                .toArray(JAVA_BYTE));
        return new Key(
                call.peer().address().getAddress(),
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
    }

    private record Key(InetAddress host, int xid, int procedure, int uid, int length, int checksum) {}

    private record Entry(long made, CompletableFuture<Optional<byte[]>> results) {}
}
