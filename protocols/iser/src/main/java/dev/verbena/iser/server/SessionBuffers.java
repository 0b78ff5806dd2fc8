package dev.verbena.iser.server;

import dev.verbena.BufferPool;
import dev.verbena.PooledBuffer;
import dev.verbena.ProtectionDomain;
import dev.verbena.RdmaException;
import dev.verbena.iser.scsi.LogicalUnits;
import org.jspecify.annotations.Nullable;

/** The registered memory of one session, which grows with its use. Thread-safe. */
final class SessionBuffers implements AutoCloseable {
    static final int SHORT = 64 * 1024;

    /** A command keeps its buffer until its response has left, which is after it has made room in the window. */
    private static final int SHORT_COUNT = 3 * SequenceNumbers.WINDOW;

    private static final int LONG_COUNT = 16;

    private final BufferPool shorts;
    private final BufferPool longs;

    SessionBuffers(ProtectionDomain domain) throws RdmaException {
        shorts = new BufferPool(domain, SHORT, SHORT_COUNT);
        try {
            longs = new BufferPool(domain, LogicalUnits.MAX_TRANSFER, LONG_COUNT);
        } catch (RdmaException | RuntimeException e) {
            shorts.close();
            throw e;
        }
    }

    /** Returns null if all of that size are in use. */
    @Nullable
    PooledBuffer poll(int bytes) {
        return (bytes <= SHORT ? shorts : longs).poll();
    }

    void release(@Nullable PooledBuffer buffer) {
        if (buffer != null) {
            buffer.close();
        }
    }

    @Override
    public void close() {
        shorts.close();
        longs.close();
    }
}
