package dev.verbena.iser.scsi;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.util.Objects.requireNonNull;

import dev.verbena.Verbena;
import dev.verbena.common.Linux;
import dev.verbena.common.Log;
import dev.verbena.common.SystemCall;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.ThreadLocalRandom;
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

    /** What initiators have been told. It only grows, under this object's monitor. */
    private volatile long size;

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
    void checkRead(long end) throws IOException {
        if (isLookDue()) {
            look();
        }
        requireIntact(end);
    }

    boolean isLookDue() {
        return Verbena.nanoTime() - nextReadCheck >= 0;
    }

    /** For after a read, whose bytes count only if no cut came before it. */
    void confirmRead(long end) throws IOException {
        checkMarker();
        requireIntact(end);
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

    /** Throws unless the file is in place, and intact up to a point. */
    void check(long end) throws IOException {
        look();
        requireIntact(end);
    }

    /** Notes that a read met the end of the file, and returns its error. */
    IOException onEndOfFile(long position) throws IOException {
        checkMarker();
        return cutShort(intactBytes.accumulateAndGet(position, Math::min));
    }

    private void look() throws IOException {
        // Read first: the disk may grow meanwhile, and a size from before that is no cut.
        long expected = size;
        long found = currentSize();
        checkMarker();
        if (found < expected) {
            intactBytes.accumulateAndGet(found, Math::min);
        }
    }

    /** Takes on a larger size, and returns whether it has. A file that was cut short at any time stays as it is. */
    synchronized boolean growTo(long larger) throws IOException {
        // The new marker is set before the old one is checked, so that no cut falls between the two.
        TruncationMarker next = endMarker == null ? null : TruncationMarker.place(descriptor, larger);
        try {
            check(size);
            if (currentSize() < larger
                    || (next == null && endMarker != null)
                    || !intactBytes.compareAndSet(size, larger)) {
                return false;
            }
            size = larger;
            TruncationMarker old = endMarker;
            endMarker = next;
            next = old;
            return true;
        } finally {
            if (next != null) {
                next.remove();
            }
        }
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
        // A look stays due until one succeeds.
        nextReadCheck = now;
        try {
            Map<String, Object> found = Files.readAttributes(path, attributeNames);
            if (!Objects.equals(found.get("fileKey"), key)) {
                throw new IOException(
                        path + " has been replaced by another file; restart the target to serve that one");
            }
            if (Objects.equals(found.get("nlink"), 0)) {
                throw new IOException(path + " is a mount of a file that has been removed or replaced;"
                        + " mount it again, and restart the target");
            }
            nextReadCheck = now + READ_CHECK_NANOS;
            return (long) requireNonNull(found.get("size"));
        } catch (NoSuchFileException e) {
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

    /**
     * Checks, cheaply enough for each write, that a path still leads to an open file. Thread-safe.
     *
     * <p>The JDK always asks for the file's times too. Since Linux 6.13 that makes the next write update them, and dirty the inode.
     */
    private static final class PathProbe {
        private static final int AT_EMPTY_PATH = 0x1000;
        private static final int LINKS_INODE_AND_SIZE = 0x4 | 0x100 | 0x200;

        // The places in struct statx.
        private static final int LINKS_AT = 16;
        private static final int INODE_AT = 32;
        private static final int SIZE_AT = 40;
        private static final int DEVICE_AT = 136;

        private static final ThreadLocal<MemorySegment> STATX =
                ThreadLocal.withInitial(() -> Arena.ofAuto().allocate(256, Long.BYTES));

        private final MemorySegment path;
        private final boolean isKnown;
        private final long inode;
        private final long device;

        PathProbe(Path file, long descriptor) {
            byte[] name = SystemCall.bytesOf(file);
            path = Arena.ofAuto().allocate(name.length + 1L).copyFrom(MemorySegment.ofArray(name));
            MemorySegment status = STATX.get();
            isKnown = SystemCall.STATX.call(
                            descriptor,
                            path.asSlice(name.length),
                            AT_EMPTY_PATH,
                            LINKS_INODE_AND_SIZE,
                            status.address())
                    == 0;
            inode = status.get(JAVA_LONG, INODE_AT);
            device = status.get(JAVA_LONG, DEVICE_AT);
        }

        /** Returns the file's size, or -1 if it may not be in place. */
        long sizeIfInPlace() {
            MemorySegment status = STATX.get();
            boolean isInPlace = isKnown
                    && SystemCall.STATX.call(Linux.AT_FDCWD, path, 0, LINKS_INODE_AND_SIZE, status.address()) == 0
                    && status.get(JAVA_LONG, INODE_AT) == inode
                    && status.get(JAVA_LONG, DEVICE_AT) == device
                    && status.get(JAVA_INT, LINKS_AT) != 0;
            return isInPlace ? status.get(JAVA_LONG, SIZE_AT) : -1;
        }
    }

    /**
     * Shows whether a file has been truncated below one of its pages, even if it has grown again. Thread-safe.
     *
     * <p>It is a random word in a private mapping of that page, which never reaches the file. Linux keeps the private copy through
     * writes and punched holes, and drops it at a truncation. Only the kernel touches the word: where it gets EFAULT, Java code
     * would get SIGBUS, which the JVM turns into an error at some later time.
     */
    private static final class TruncationMarker {
        private static final int LARGEST_PAGE = 65_536;
        private static final int PROT_READ_AND_WRITE = 3;
        private static final int MAP_PRIVATE = 2;
        private static final MemorySegment FUTEX_CMP_REQUEUE_PRIVATE = MemorySegment.ofAddress(4 | 128);

        private final long mapping;
        private final long length;
        private final long word;
        private final int value = ThreadLocalRandom.current().nextInt(1, Integer.MAX_VALUE);

        private TruncationMarker(long mapping, long length) {
            this.mapping = mapping;
            this.length = length;
            word = mapping + length - Long.BYTES;
        }

        /** Marks the page that holds the byte before {@code end}. Returns null if the file cannot be mapped there. */
        static @Nullable TruncationMarker place(long descriptor, long end) {
            long offset = (end - 1) & -LARGEST_PAGE;
            long length = Math.ceilDiv(end - offset, Long.BYTES) * Long.BYTES;
            long mapping = SystemCall.MMAP.call(
                    0, MemorySegment.ofAddress(length), PROT_READ_AND_WRITE, MAP_PRIVATE, descriptor, offset);
            if (mapping < 0) {
                return null;
            }
            TruncationMarker marker = new TruncationMarker(mapping, length);
            // Reading an eventfd makes the kernel store its count.
            long counter = SystemCall.EVENTFD2.call(marker.value, Linux.O_CLOEXEC, 0);
            if (counter >= 0) {
                SystemCall.READ.call(counter, marker.word, Long.BYTES);
                SystemCall.CLOSE.call(counter);
            }
            if (marker.isThere()) {
                return marker;
            }
            marker.remove();
            return null;
        }

        /** A requeue of no waiters only compares the word, and is about the cheapest system call that does. */
        boolean isThere() {
            return SystemCall.FUTEX.call(word, FUTEX_CMP_REQUEUE_PRIVATE, 0, 0, word, value) == 0;
        }

        /** Call it once. */
        void remove() {
            SystemCall.MUNMAP.call(mapping, length, 0);
        }
    }
}
