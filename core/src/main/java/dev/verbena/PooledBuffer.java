package dev.verbena;

import java.lang.foreign.MemorySegment;
import java.util.concurrent.atomic.AtomicBoolean;

/** A region on loan from a {@link BufferPool}. It holds what its last user left in it. Thread-safe. */
public final class PooledBuffer implements AutoCloseable {
    private final BufferPool pool;
    private final Region region;
    private final AtomicBoolean closed = new AtomicBoolean();

    PooledBuffer(BufferPool pool, Region region) {
        this.pool = pool;
        this.region = region;
    }

    /**
     * Returns the region, to read into, write from or share. It stays the pool's, so do not close it or keep it.
     *
     * @throws IllegalStateException if the buffer has been given back
     */
    public Region region() {
        if (closed.get()) {
            throw new IllegalStateException("this buffer has been given back to its pool");
        }
        return region;
    }

    /** Returns the memory of the {@link #region}. */
    public MemorySegment segment() {
        return region().segment();
    }

    /** Closes the region's grants, so that no peer reaches the next user's data, and gives it back. Safe to call twice. */
    @Override
    public void close() {
        if (closed.compareAndSet(false, true)) {
            region.closeGrantsIfShared();
            pool.giveBack(region);
        }
    }
}
