package dev.verbena;

import static java.util.Objects.requireNonNull;

import dev.verbena.internal.Checks;
import dev.verbena.internal.Log;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.LinkedHashSet;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Registered buffers of one size, which threads and connections take turns with. Registering memory is slow, and a pool does it once for each
 * buffer, when that is first needed. Thread-safe.
 *
 * {@snippet :
 * BufferPool pool = new BufferPool(device.defaultDomain(), 1 << 20, 64);
 * try (PooledBuffer buffer = pool.take()) {
 *     peer.read(remote, 0, buffer.region(), 0, 1 << 20);
 * }
 * }
 *
 * <p>If the system refuses more memory, the pool goes on with the buffers that it has. It tries again once all have been given back.
 */
public final class BufferPool implements AutoCloseable {
    private final ProtectionDomain domain;
    private final long size;
    private final int wanted;
    private final Runnable onGivenBack;
    private final Set<Region> all = new LinkedHashSet<>();

    /** The last one given back is the next one taken, since it may still be in the CPU's cache. */
    private final ArrayDeque<Region> free = new ArrayDeque<>();

    /** The threads in {@link #take}, which are served in order, and before any {@link #poll}. */
    private final LinkedHashSet<Taker> takers = new LinkedHashSet<>();

    private int limit;
    private boolean hasWarned;

    /** Whether a caller has found no buffer since the last was given back. */
    private boolean hasRefused;

    private volatile boolean closed;

    /**
     * Allocates the first buffer, so that a lack of memory shows at once.
     *
     * @param size the bytes of each buffer
     * @param limit the most buffers that there will be
     */
    public BufferPool(ProtectionDomain domain, long size, int limit) throws RdmaException {
        this(domain, size, limit, () -> {});
    }

    /**
     * Creates a pool for an event loop, which cannot wait and so uses {@link #poll}.
     *
     * @param onGivenBack runs on the thread that has closed a buffer, and should wake the loop
     */
    public BufferPool(ProtectionDomain domain, long size, int limit, Runnable onGivenBack) throws RdmaException {
        this.domain = domain;
        this.size = size;
        this.wanted = Checks.atLeast("the number of buffers", limit, 1);
        this.limit = limit;
        this.onGivenBack = requireNonNull(onGivenBack);
        free.push(allocate());
    }

    /** Waits for a buffer, without a deadline. Threads that wait are served in order. */
    public PooledBuffer take() throws RdmaException {
        return take(Verbena.FOREVER);
    }

    /**
     * Waits for a buffer.
     *
     * @throws RdmaException with {@link Reason#TIMED_OUT}, {@link Reason#INTERRUPTED}, or {@link Reason#CLOSED} if the pool or its device is closed
     */
    public PooledBuffer take(Duration timeout) throws RdmaException {
        Taker self;
        synchronized (this) {
            PooledBuffer buffer = poll();
            if (buffer != null) {
                return buffer;
            }
            self = new Taker(domain.device);
            takers.add(self);
        }
        try {
            domain.device.guard().checkMayBlock("take() of an empty BufferPool", "call poll() instead");
            self.waiting.await(() -> self.region != null || isClosed(), domain.device.deadlineAfter(timeout));
        } catch (RdmaException | RuntimeException e) {
            Region late = leave(self);
            if (late != null) {
                giveBack(late);
            }
            throw e;
        }
        Region region = leave(self);
        if (isClosed()) {
            throw new RdmaException(Reason.CLOSED, "the buffer pool is closed");
        }
        if (region == null) {
            throw new RdmaException(
                    Reason.TIMED_OUT,
                    "all " + limit()
                            + " buffers of the pool stayed in use; close each one that you take, or allow more");
        }
        return new PooledBuffer(this, region);
    }

    private synchronized @Nullable Region leave(Taker taker) {
        takers.remove(taker);
        return taker.region;
    }

    /** Returns a buffer, or null if all are in use or the pool is closed. */
    public synchronized @Nullable PooledBuffer poll() {
        Region region = takers.isEmpty() ? next() : null;
        hasRefused = region == null;
        return region == null ? null : new PooledBuffer(this, region);
    }

    private @Nullable Region next() {
        if (isClosed()) {
            return null;
        }
        while (!free.isEmpty()) {
            Region region = free.pop();
            if (region.isIdle()) {
                return region;
            }
            // It was given back closed, or with work posted that could land in the next user's data.
            all.remove(region);
            region.closeLater();
        }
        return all.size() < limit ? grow() : null;
    }

    private @Nullable Region grow() {
        try {
            return allocate();
        } catch (RdmaException | LimitExceededException e) {
            limit = Math.max(1, all.size());
            if (!hasWarned) {
                hasWarned = true;
                Log.warn("going on with " + limit + " buffers for now: " + e.getMessage());
            }
            return null;
        }
    }

    private Region allocate() throws RdmaException {
        Region region = domain.allocate(size);
        all.add(region);
        return region;
    }

    void giveBack(Region given) {
        synchronized (this) {
            free.push(given);
            hasRefused = false;
            limit = free.size() == all.size() ? wanted : limit;
            for (Region region; !takers.isEmpty() && (region = next()) != null; ) {
                Taker first = takers.removeFirst();
                first.region = region;
                first.waiting.wakeAll();
            }
        }
        onGivenBack.run();
    }

    /** Returns whether all buffers are in use, and someone has asked for another. */
    public synchronized boolean isWaitedFor() {
        return hasRefused || !takers.isEmpty();
    }

    /** Returns how many buffers are on loan. */
    public synchronized int inUse() {
        return all.size() - free.size();
    }

    /** Returns the most buffers that there will be, which is lower while the system refuses more. */
    public synchronized int limit() {
        return limit;
    }

    private boolean isClosed() {
        return closed || domain.device.isClosed();
    }

    /** Frees every buffer, also those on loan, and fails the threads that wait. One with work posted loses its grants now, and is freed after that work. */
    @Override
    public synchronized void close() {
        closed = true;
        takers.forEach(taker -> taker.waiting.wakeAll());
        for (Region region : all) {
            try {
                region.close();
            } catch (IllegalStateException workIsPosted) {
                region.closeGrantsIfShared();
                region.closeLater();
            }
        }
    }

    private static final class Taker {
        final WaitSet waiting;
        volatile @Nullable Region region;

        Taker(Device device) {
            waiting = new WaitSet(device);
        }
    }
}
