package dev.verbena.sdp.stream;

import dev.verbena.LimitExceededException;
import dev.verbena.ProtectionDomain;
import dev.verbena.RdmaException;
import dev.verbena.Region;
import dev.verbena.Task;
import dev.verbena.common.Counters;
import dev.verbena.common.Log;
import dev.verbena.common.SystemCall;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.List;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The large buffers of a stack, which its connections borrow while they carry data. Their total has a limit, and a connection that is refused
 * one goes on with the small buffers that it owns. Thread-safe. The monitor may be taken under a connection's lock.
 *
 * <p>The buffer that was given back last is lent first, since the CPU's cache still has it. One that nobody has needed for
 * {@link #KEEP} is freed.
 */
final class SharedBuffers {
    static final String LIMIT_PROPERTY = "verbena.sdp.bufferMiB";

    private static final int DEFAULT_LIMIT_MIB = 256;
    private static final Duration KEEP = Duration.ofSeconds(1);

    private static final int MADV_DONTNEED = 4;
    private static final long LARGEST_PAGE = SystemCall.isArm() ? 65_536 : 4096;

    private final ProtectionDomain domain;
    private final long limit;
    private final Counters counters;
    private final Task trim;

    // Guarded by this monitor.
    private final List<FreeList> freeLists =
            Stream.of(Kind.values()).map(_ -> new FreeList()).toList();
    private long lentBytes;
    private long freeBytes;
    private boolean isTrimDue;
    private boolean hasWarned;
    private boolean closed;

    SharedBuffers(ProtectionDomain domain, long limit, Counters counters) throws RdmaException {
        this.domain = domain;
        this.limit = limit;
        this.counters = counters;
        trim = domain.device().worker(0).newTask(this::trim);
    }

    /** Returns the limit in bytes that {@link #LIMIT_PROPERTY} sets. */
    static long configuredLimit() {
        String text = System.getProperty(LIMIT_PROPERTY, String.valueOf(DEFAULT_LIMIT_MIB));
        if (!text.matches("\\d{1,9}")) {
            throw new IllegalArgumentException(LIMIT_PROPERTY + " must be a number of mebibytes, not '" + text + "'");
        }
        return Long.parseLong(text) << 20;
    }

    /** Returns null if the limit is reached, or the system has no memory for it. */
    @Nullable
    Buffer borrow(Kind kind) {
        synchronized (this) {
            if (closed) {
                return null;
            }
            if (lentBytes + kind.bytes > limit / 8 * kind.eighths) {
                return refuse(
                        "they have reached the limit of " + (limit >> 20) + " MiB that -D" + LIMIT_PROPERTY + " sets");
            }
            lentBytes += kind.bytes;
            Buffer kept = freeListOf(kind).poll();
            if (kept != null) {
                freeBytes -= kind.bytes;
                return kept;
            }
            makeRoom();
        }
        try {
            Region region = domain.allocate(kind.bytes);
            return new Buffer(kind, region, region.segment().asByteBuffer());
        } catch (RdmaException | LimitExceededException | IllegalStateException e) {
            forget(kind);
            return refuse(String.valueOf(e.getMessage()));
        }
    }

    private synchronized @Nullable Buffer refuse(String why) {
        counters.increment("buffers_refused");
        if (!hasWarned) {
            hasWarned = true;
            Log.warn("some SDP connections go on with small buffers: " + why);
        }
        return null;
    }

    private void makeRoom() {
        for (FreeList list : freeLists) {
            while (lentBytes + freeBytes > limit && !list.buffers.isEmpty()) {
                freeOldest(list);
            }
        }
    }

    /** Takes back a buffer on which no work request is posted. */
    synchronized void giveBack(Buffer buffer) {
        if (closed) {
            discard(buffer);
            return;
        }
        lentBytes -= buffer.kind.bytes;
        freeBytes += buffer.kind.bytes;
        freeListOf(buffer.kind).buffers.push(buffer);
        if (!isTrimDue) {
            isTrimDue = true;
            trim.scheduleAfter(KEEP);
        }
    }

    /** Takes back a buffer that a queue pair may use until it is closed, and that therefore cannot be lent again. */
    void discard(Buffer buffer) {
        buffer.region.closeLater();
        forget(buffer.kind);
    }

    private synchronized void forget(Kind kind) {
        lentBytes -= kind.bytes;
    }

    /** Takes the monitor for one buffer at a time, since freeing hundreds takes milliseconds. */
    private void trim() {
        for (FreeList list : freeLists) {
            while (freeOneUnneeded(list)) {}
        }
        synchronized (this) {
            freeLists.forEach(list -> list.unneeded = list.buffers.size());
            isTrimDue = freeBytes > 0;
            if (isTrimDue) {
                trim.scheduleAfter(KEEP);
            }
        }
    }

    private synchronized boolean freeOneUnneeded(FreeList list) {
        boolean hasOne = list.unneeded > 0;
        if (hasOne) {
            freeOldest(list);
        }
        return hasOne;
    }

    private void freeOldest(FreeList list) {
        Buffer buffer = list.buffers.removeLast();
        list.unneeded = Math.max(0, list.unneeded - 1);
        freeBytes -= buffer.kind.bytes;
        dropPages(buffer.region);
        buffer.region.closeLater();
    }

    /**
     * The C library keeps most of what is freed in such sizes, so the process would stay as large as at its busiest. The region is open,
     * since the stack closes before its device, and that needs this monitor.
     */
    private static void dropPages(Region region) {
        if (SystemCall.obstacle() == null) {
            long address = region.segment().address();
            long start = (address + LARGEST_PAGE - 1) & -LARGEST_PAGE;
            long end = (address + region.length()) & -LARGEST_PAGE;
            var _ = SystemCall.MADVISE.call(start, end - start, MADV_DONTNEED);
        }
    }

    @SuppressWarnings("EnumOrdinal") // The index of a table.
    private FreeList freeListOf(Kind kind) {
        return freeLists.get(kind.ordinal());
    }

    /** Returns the size of all buffers, lent or not. */
    synchronized long bytes() {
        return lentBytes + freeBytes;
    }

    /** Frees the buffers, and those that are lent as they come back. */
    synchronized void close() {
        closed = true;
        freeLists.forEach(list -> list.unneeded = list.buffers.size());
        trim();
        trim.cancel();
    }

    /** What a buffer is for. Those that only add speed are refused first, which leaves room for those that a write or a close waits for. */
    enum Kind {
        LONG_RECEIVES(ReceiveSlots.COUNT * ReceiveSlots.LONG, 4),
        MEDIUM_RECEIVES(ReceiveSlots.COUNT * ReceiveSlots.MEDIUM, 6),
        RING(SendRing.BYTES, 7),
        OVERFLOW(SendRing.BYTES + 2 * ReceiveSlots.LONG, 8);

        final int bytes;

        /** It is refused if more than so many eighths of the limit would then be lent. */
        private final int eighths;

        Kind(int bytes, int eighths) {
            this.bytes = bytes;
            this.eighths = eighths;
        }
    }

    /** {@code bytes} views the whole region, and is accessed by index alone. */
    record Buffer(Kind kind, Region region, ByteBuffer bytes) {}

    private static final class FreeList {
        /** The newest is first. */
        final ArrayDeque<Buffer> buffers = new ArrayDeque<>();

        /** How many have been here ever since the last trim. */
        int unneeded;

        @Nullable
        Buffer poll() {
            Buffer buffer = buffers.poll();
            unneeded = Math.min(unneeded, buffers.size());
            return buffer;
        }
    }
}
