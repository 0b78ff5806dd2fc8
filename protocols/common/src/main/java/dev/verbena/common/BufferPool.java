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
import org.jspecify.annotations.Nullable;

/** Equal regions, allocated on demand up to a limit. The last one given back is the next one taken. Thread-safe. */
public final class BufferPool implements AutoCloseable {
    private final ProtectionDomain domain;
    private final long size;
    private final Runnable onGiven;
    private final List<Region> all = new ArrayList<>();
    private final ArrayDeque<Region> free = new ArrayDeque<>();

    /** The threads in {@link #take}, which are served in order, and before any {@link #poll}. */
    private final ArrayDeque<Thread> waiting = new ArrayDeque<>();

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

    /** Returns a region, or null if all are in use or promised. */
    public synchronized @Nullable Region poll() {
        return waiting.isEmpty() || free.size() > waiting.size() ? next() : null;
    }

    private @Nullable Region next() {
        Region region = closed ? null : free.isEmpty() ? grow() : free.pop();
        hasRefused = region == null;
        return region;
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
    public synchronized Region take() throws IOException {
        Thread self = Thread.currentThread();
        waiting.add(self);
        try {
            for (Region region; !closed; wait()) {
                if (self.equals(waiting.getFirst()) && (region = next()) != null) {
                    return region;
                }
            }
            throw new ClosedChannelException();
        } catch (InterruptedException e) {
            throw Threads.interrupted();
        } finally {
            waiting.remove(self);
            notifyAll();
        }
    }

    public void give(Region region) {
        synchronized (this) {
            free.push(region);
            hasRefused = false;
            limit = free.size() == all.size() ? wanted : limit;
            notifyAll();
        }
        onGiven.run();
    }

    /** Returns whether all regions are in use, and someone waits for one. */
    public synchronized boolean isWaitedFor() {
        return hasRefused || waiting.size() > free.size();
    }

    public synchronized int inUse() {
        return all.size() - free.size();
    }

    /** Returns the most regions that there will be, which falls if the system refuses one, until all have been given back. */
    public synchronized int limit() {
        return limit;
    }

    /** Frees every region. No work may be posted on them. */
    @Override
    public synchronized void close() {
        closed = true;
        notifyAll();
        all.forEach(Region::close);
    }
}
