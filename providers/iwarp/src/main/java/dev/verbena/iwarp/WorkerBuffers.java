package dev.verbena.iwarp;

import dev.verbena.soft.net.IoVector;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayDeque;
import java.util.zip.CRC32C;

/**
 * The I/O buffers that all connections of a worker share. A connection borrows a spare array only while it holds a partial FPDU.
 *
 * <p>Not thread-safe: used under the worker's lock.
 */
final class WorkerBuffers {
    /** The longest FPDU, and a Terminate behind it. */
    private static final int SPARE_BYTES = Fpdu.sizeOf(0xFFFF) + 128;

    private static final int MAX_SPARES = 32;
    private static final int STAGING_BYTES = 256 * 1024;
    private static final int DOORBELL_BYTES = 4096;

    /** Below this size, a copy costs less than one more iovec in a system call. */
    private static final int DIRECT_FROM = 2048;

    final IoVector in;
    final IoVector out;

    /** A doorbell is sent in the middle of a read or a write, so it needs a vector of its own. */
    final IoVector doorbell;

    private final boolean gathers;
    private final Arena arena = Arena.ofShared();
    private final ArrayDeque<byte[]> spares = new ArrayDeque<>(MAX_SPARES + 1);
    private final CRC32C crc = new CRC32C();

    WorkerBuffers(boolean gathers) {
        this.gathers = gathers;
        in = new IoVector(arena, STAGING_BYTES);
        out = new IoVector(arena, STAGING_BYTES);
        doorbell = new IoVector(arena, DOORBELL_BYTES);
    }

    /** Returns whether so many bytes should move straight between their memory and the socket. */
    boolean movesDirectly(MemorySegment memory, long bytes) {
        return gathers && bytes >= DIRECT_FROM && memory.isNative();
    }

    int crcOf(IoVector vector, int stagedAt, int length) {
        crc.reset();
        crc.update(vector.stagingView(stagedAt, length));
        return (int) crc.getValue();
    }

    byte[] borrow() {
        byte[] spare = spares.poll();
        return spare != null ? spare : new byte[SPARE_BYTES];
    }

    void release(byte[] spare) {
        if (spares.size() < MAX_SPARES) {
            spares.push(spare);
        }
    }

    void close() {
        spares.clear();
        arena.close();
    }
}
