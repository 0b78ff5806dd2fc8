package dev.verbena.run;

import static dev.verbena.rdmacore.ffi.Constants.IBV_EVENT_QP_LAST_WQE_REACHED;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.verbena.rdmacore.ffi.Downcalls;
import java.lang.foreign.Arena;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Objects;
import java.util.SequencedMap;
import org.jspecify.annotations.Nullable;

/**
 * The events behind a descriptor that the program waits on: a channel's, or a context's. Thread-safe.
 *
 * <p>The descriptor is an {@code eventfd} that counts the events. The C half takes one from that count before it asks for one. An event that recurs is only
 * counted, so there are no more entries than objects and kinds.
 */
final class EventFile {
    private static final long RWF_NOWAIT = 8;

    /** Has the C half wait for another event. */
    private static final int ESTALE = 116;

    private final int descriptor;
    private final SequencedMap<Entry, Long> pending = new LinkedHashMap<>();

    private boolean isClosed;

    EventFile(int descriptor) {
        this.descriptor = descriptor;
    }

    /** An event of the port or the device has no source. */
    synchronized void add(@Nullable IbvObject source, int type) {
        if (!isClosed && (source == null || !source.isDestroyed)) {
            pending.merge(new Entry(source, type), 1L, Long::sum);
            Downcalls.fast(Libc.EVENTFD_WRITE, descriptor, 1, 0);
        }
    }

    /** Returns the oldest event, which the program must now acknowledge. */
    synchronized Entry take() throws Refusal {
        Map.Entry<Entry, Long> first = pending.pollFirstEntry();
        if (first == null) {
            throw Refusal.ordinary(ESTALE, "the event's object has been destroyed");
        }
        if (first.getValue() > 1) {
            pending.put(first.getKey(), first.getValue() - 1);
        }
        if (first.getKey().source != null) {
            first.getKey().source.countEvents(1);
        }
        return first.getKey();
    }

    /** Withdraws the events of an object that is being destroyed. */
    synchronized void drop(IbvObject source) {
        for (int type = 0; type <= IBV_EVENT_QP_LAST_WQE_REACHED && !pending.isEmpty(); type++) {
            long left = Objects.requireNonNullElse(pending.remove(new Entry(source, type)), 0L);
            while (left > 0 && takeFromCount()) {
                left--;
            }
        }
    }

    /** The program may have made the descriptor block, and another thread may have taken the count. */
    private boolean takeFromCount() {
        try (Arena arena = Arena.ofConfined()) {
            long vector = arena.allocateFrom(JAVA_LONG, Downcalls.allocate(arena, Long.BYTES), Long.BYTES)
                    .address();
            return Downcalls.libc("preadv2", descriptor, vector, 1, -1, RWF_NOWAIT)
                            .value()
                    > 0;
        }
    }

    /** The descriptor is about to be closed by the C half. */
    synchronized void stop() {
        isClosed = true;
    }

    void close() {
        stop();
        var _ = Downcalls.libc("close", descriptor);
    }

    /** {@code type} is an {@code ibv_event_type}, or 0 on a channel. */
    record Entry(@Nullable IbvObject source, int type) {}

    /** Most programs that poll never need it, and binding takes time. */
    private static final class Libc {
        static final MemorySegment EVENTFD_WRITE =
                Linker.nativeLinker().defaultLookup().findOrThrow("eventfd_write");
    }
}
