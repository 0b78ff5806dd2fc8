package dev.verbena.iser.scsi;

import static java.util.Objects.requireNonNull;

import dev.verbena.Verbena;
import dev.verbena.common.Log;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Map;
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

    /** Cached reads that follow each other this closely share one check of the marker, which costs half as much as each. */
    private static final long MARKER_CHECK_NANOS = 25_000;

    private final Path path;
    private final @Nullable Object key;
    private final long size;

    /** Some file systems have no link count, or always give 0. */
    private final String attributeNames;

    /** Guarded by this. */
    private long descriptor = -1;

    /** In the file's first page. Guarded by this. */
    private @Nullable TruncationMarker startMarker;

    /** In the last page that is intact. */
    private volatile @Nullable TruncationMarker endMarker;

    /** The least size that was seen. What lay behind it is lost, even if the file grows again. */
    private final AtomicLong intactBytes;

    private volatile long nextReadCheck = Verbena.nanoTime();

    private volatile long nextMarkerCheck = nextReadCheck;

    /** Null without native access. */
    private volatile @Nullable PathProbe probe;

    BackingFile(Path path, @Nullable Object key, long size) throws IOException {
        this.path = path.toRealPath();
        this.key = key;
        this.size = size;
        intactBytes = new AtomicLong(size);
        boolean countsLinks = path.getFileSystem().supportedFileAttributeViews().contains("unix")
                && (int) Files.getAttribute(path, "unix:nlink") > 0;
        attributeNames = countsLinks ? "unix:fileKey,size,nlink" : "fileKey,size";
    }

    /** Starts to notice a cut that is over before the next look. The descriptor must stay open until {@link #unmark}. */
    synchronized void mark(long openDescriptor) {
        descriptor = openDescriptor;
        probe = new PathProbe(path, descriptor);
        startMarker = TruncationMarker.place(descriptor, 1);
        endMarker = TruncationMarker.place(descriptor, size);
        if (endMarker == null) {
            Log.info(path + " cannot be mapped, so it goes unnoticed if it is cut short and grows again at once");
        }
    }

    synchronized void unmark() {
        moveEndMarker(0);
        if (startMarker != null) {
            startMarker.remove();
            startMarker = null;
        }
    }

    private synchronized void moveEndMarker(long end) {
        TruncationMarker old = endMarker;
        endMarker = end == 0 ? null : TruncationMarker.place(descriptor, end);
        if (old != null) {
            old.remove();
        }
    }

    private void checkMarker() throws IOException {
        TruncationMarker marker = endMarker;
        if (marker != null && !marker.isThere()) {
            onMarkerLost(marker);
        }
    }

    /** A file that is still short shows where it was cut, unless it was emptied and is being filled. */
    private synchronized void onMarkerLost(TruncationMarker marker) throws IOException {
        if (marker.equals(endMarker)) {
            long found = currentSize();
            boolean wasEmptied = startMarker != null && !startMarker.isThere();
            long end = found < intactBytes.get() && !wasEmptied ? found : 0;
            moveEndMarker(intactBytes.accumulateAndGet(end, Math::min));
        }
    }

    /** Blocks before a cut stay readable, so that they can be rescued. */
    void checkRead(long offset, long length) throws IOException {
        if (isLookDue()) {
            look();
        }
        requireIntact(offset + length);
    }

    boolean isLookDue() {
        return Verbena.nanoTime() - nextReadCheck >= 0;
    }

    /** For after a read, whose bytes count only if no cut came before it. */
    void confirmRead(long offset, long length) throws IOException {
        checkMarker();
        requireIntact(offset + length);
    }

    /** Returns whether a cached read counts, without I/O. It can miss only a cut that was made, and grown over, within the last 25 µs. */
    boolean confirmsCachedRead(long end) {
        long now = Verbena.nanoTime();
        if (now - nextMarkerCheck >= 0) {
            TruncationMarker marker = endMarker;
            if (marker != null && !marker.isThere()) {
                return false;
            }
            nextMarkerCheck = now + MARKER_CHECK_NANOS;
        }
        return end <= intactBytes.get();
    }

    /** Throws if no block can be read. */
    void checkReady() throws IOException {
        look();
        requireIntact(1);
    }

    /** For before a write, and after a flush or a search for holes. */
    void checkWhole() throws IOException {
        look();
        requireIntact(size);
    }

    /** Notes that a read met the end of the file, and returns its error. */
    IOException onEndOfFile(long position) throws IOException {
        checkMarker();
        return cutShort(intactBytes.accumulateAndGet(position, Math::min));
    }

    void look() throws IOException {
        long found = currentSize();
        checkMarker();
        intactBytes.accumulateAndGet(found, Math::min);
    }

    /** Throws unless the file is in place. */
    private long currentSize() throws IOException {
        long now = Verbena.nanoTime();
        PathProbe quick = probe;
        long inPlace = quick == null ? -1 : quick.sizeIfInPlace();
        if (inPlace >= 0) {
            nextReadCheck = now + READ_CHECK_NANOS;
            return inPlace;
        }
        try {
            Map<String, Object> found = Files.readAttributes(path, attributeNames);
            if (!Objects.equals(found.get("fileKey"), key)) {
                nextReadCheck = now;
                throw new IOException(
                        path + " has been replaced by another file; restart the target to serve that one");
            }
            if (Objects.equals(found.get("nlink"), 0)) {
                nextReadCheck = now;
                throw new IOException(path + " is a mount of a file that has been removed or replaced;"
                        + " mount it again, and restart the target");
            }
            nextReadCheck = now + READ_CHECK_NANOS;
            return (long) requireNonNull(found.get("size"));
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
        return new IOException(path + " has been cut short, from " + size + " bytes"
                + (intact > 0 ? " to at most " + intact : ", or overwritten by a copy")
                + "; restore it, and restart the target");
    }
}
