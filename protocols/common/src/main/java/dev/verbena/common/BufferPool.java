package dev.verbena.common;

import dev.verbena.LimitExceededException;
import dev.verbena.ProtectionDomain;
import dev.verbena.RdmaException;
import dev.verbena.Region;
import java.io.IOException;
import java.nio.channels.ClosedChannelException;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.locks.Condition;
import java.util.concurrent.locks.ReentrantLock;
import org.jspecify.annotations.Nullable;

/** Equal regions, allocated on demand up to a limit. The last one given back is the next one taken. Thread-safe. */
public final class BufferPool implements AutoCloseable {
    private final ProtectionDomain domain;
    private final long size;
    private final Runnable onGiven;
    private final ReentrantLock lock = new ReentrantLock(true);
    private final Condition given = lock.newCondition();
    private final List<Region> all = new ArrayList<>();
    private final ArrayDeque<Region> free = new ArrayDeque<>();
    private final int wanted;
    private int limit;
    private boolean hasWarned;

    /** Whether a caller has found no region since the last was given back. */
    private boolean hasRefused;

    private boolean closed;

    /**
     * Allocates the first region, so that a lack of memory shows at once.
     *
     * @param onGiven wakes whoever uses {@link #poll}
     */
    public BufferPool(ProtectionDomain domain, long size, int limit, Runnable onGiven) throws RdmaException {
        this.domain = domain;
        this.size = size;
        this.wanted = limit;
        this.limit = limit;
        this.onGiven = onGiven;
        free.push(allocate());
    }

    private Region allocate() throws RdmaException {
        Region region = domain.allocate(size);
        all.add(region);
        return region;
    }

    /** Returns a region, or null if all are in use. */
    public @Nullable Region poll() {
        lock.lock();
        try {
            Region region = closed ? null : free.isEmpty() ? grow() : free.pop();
            hasRefused = region == null;
            return region;
        } finally {
            lock.unlock();
        }
    }

    private @Nullable Region grow() {
        try {
            return all.size() < limit ? allocate() : null;
        } catch (RdmaException | LimitExceededException e) {
            limit = all.size();
            if (!hasWarned) {
                hasWarned = true;
                Log.warn("going on with " + limit + " buffers for now: " + e.getMessage());
            }
            return null;
        }
    }

    /** Waits for a region. Those who hold one do so under a deadline, which bounds the wait. */
    public Region take() throws IOException {
        lock.lock();
        try {
            for (Region region; !closed; given.await()) {
                if ((region = poll()) != null) {
                    return region;
                }
            }
            throw new ClosedChannelException();
        } catch (InterruptedException e) {
            throw Threads.interrupted();
        } finally {
            lock.unlock();
        }
    }

    public void give(Region region) {
        lock.lock();
        try {
            free.push(region);
            hasRefused = false;
            limit = free.size() == all.size() ? wanted : limit;
            given.signal();
        } finally {
            lock.unlock();
        }
        onGiven.run();
    }

    /** Returns whether all regions are in use, and someone waits for one. */
    public boolean isWaitedFor() {
        lock.lock();
        try {
            return hasRefused || lock.hasWaiters(given);
        } finally {
            lock.unlock();
        }
    }

    public int inUse() {
        lock.lock();
        try {
            return all.size() - free.size();
        } finally {
            lock.unlock();
        }
    }

    /** Returns the most regions that there will be, which falls if the system refuses one, until all have been given back. */
    public int limit() {
        lock.lock();
        try {
            return limit;
        } finally {
            lock.unlock();
        }
    }

    /** Frees every region. No work may be posted on them. */
    @Override
    public void close() {
        lock.lock();
        try {
            closed = true;
            all.forEach(Region::close);
            given.signalAll();
        } finally {
            lock.unlock();
        }
    }
}
