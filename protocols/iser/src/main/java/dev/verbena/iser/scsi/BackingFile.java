package dev.verbena.iser.scsi;

import dev.verbena.Verbena;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.nio.file.attribute.BasicFileAttributes;
import java.time.Duration;
import java.util.Objects;
import java.util.concurrent.atomic.AtomicLong;
import org.jspecify.annotations.Nullable;

/**
 * Checks that the regular file behind a {@link FileDisk} is still under its name, and still whole. An open descriptor notices neither:
 * it writes on to a file that was unlinked, and a write behind a cut fills the gap with zeros. Thread-safe.
 */
final class BackingFile {
    /** A look costs about as much as a cached read, and a read loses no data, so reads share one. */
    private static final long READ_CHECK_NANOS = Duration.ofMillis(100).toNanos();

    private final Path path;
    private final @Nullable Object key;
    private final long size;

    /** The least size that was seen. What lay behind it is lost, even if the file grows again. */
    private final AtomicLong intactBytes;

    private volatile long nextReadCheck = Verbena.nanoTime();

    BackingFile(Path path, @Nullable Object key, long size) throws IOException {
        this.path = path.toRealPath();
        this.key = key;
        this.size = size;
        intactBytes = new AtomicLong(size);
    }

    /** Blocks before a cut stay readable, so that they can be rescued. */
    void checkRead(long offset, long length) throws IOException {
        if (Verbena.nanoTime() - nextReadCheck >= 0) {
            look();
        }
        requireIntact(offset + length);
    }

    /** For before a write, and after a flush or a search for holes. */
    void checkWhole() throws IOException {
        look();
        requireIntact(size);
    }

    /** Notes that a read met the end of the file, and returns its error. */
    IOException onEndOfFile(long position) {
        return cutShort(intactBytes.accumulateAndGet(position, Math::min));
    }

    void look() throws IOException {
        long now = Verbena.nanoTime();
        try {
            BasicFileAttributes found = Files.readAttributes(path, BasicFileAttributes.class);
            if (!Objects.equals(found.fileKey(), key)) {
                nextReadCheck = now;
                throw new IOException(
                        path + " has been replaced by another file; restart the target to serve that one");
            }
            intactBytes.accumulateAndGet(found.size(), Math::min);
            nextReadCheck = now + READ_CHECK_NANOS;
        } catch (NoSuchFileException e) {
            nextReadCheck = now;
            throw new IOException(path + " has been removed or renamed; move it back, or restart the target", e);
        }
    }

    private void requireIntact(long end) throws IOException {
        long intact = intactBytes.get();
        if (end > intact) {
            throw cutShort(intact);
        }
    }

    private IOException cutShort(long intact) {
        return new IOException(path + " has been cut short, from " + size + " bytes to at most " + intact
                + "; restore it, and restart the target");
    }
}
