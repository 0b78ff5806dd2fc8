package dev.verbena.iser;

import dev.verbena.iser.scsi.FileDisk;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.file.Path;
import java.util.Optional;

/**
 * Blocks that an {@link IserServer} serves. Many threads call it at once, and they may block. The server passes only whole
 * blocks that lie within the disk.
 *
 * <p>An initiator sees any {@code IOException} as a medium error, unless it is a {@link ScsiException}.
 */
public interface Disk extends AutoCloseable {
    /**
     * Opens a file or a block device, and locks it against other targets.
     *
     * @param blockSize 512 or 4096
     */
    static Disk ofFile(Path file, int blockSize) throws IOException {
        return new FileDisk(file, blockSize, false);
    }

    /** Opens one that is only read, which other processes may serve read-only too. */
    static Disk ofFileReadOnly(Path file, int blockSize) throws IOException {
        return new FileDisk(file, blockSize, true);
    }

    /** Returns the bytes in all. They may grow but never shrink. The server asks every second, and tells its initiators of growth. */
    long size();

    /** Returns 512 or 4096. */
    int blockSize();

    default boolean isReadOnly() {
        return false;
    }

    /**
     * Returns a lasting name for this disk's data that no other disk has, such as a volume's UUID. Its serial number then follows
     * it to any LUN and target. Without one, the serial number stays with the LUN. A disk of {@link #ofFile} needs none.
     */
    default Optional<String> identity() {
        return Optional.empty();
    }

    /** Fills the target. */
    void read(long offset, MemorySegment target) throws IOException;

    /** Writes all the bytes. They need not be durable until {@link #flush}. */
    void write(long offset, MemorySegment source) throws IOException;

    /** Returns once every write that has returned would survive a loss of power. */
    void flush() throws IOException;

    /** Makes a range read as zeros, and frees its space if it can. By default it writes over whatever is not zero yet. */
    default void discard(long offset, long length) throws IOException {
        try (Arena arena = Arena.ofConfined()) {
            long step = Math.min(length, 1 << 16);
            MemorySegment zeros = arena.allocate(step);
            MemorySegment found = arena.allocate(step);
            for (long done = 0; done < length; done += step) {
                long count = Math.min(step, length - done);
                read(offset + done, found.asSlice(0, count));
                if (MemorySegment.mismatch(found, 0, count, zeros, 0, count) >= 0) {
                    write(offset + done, zeros.asSlice(0, count));
                }
            }
        }
    }

    @Override
    default void close() throws IOException {}
}
