package dev.verbena.iser.scsi;

import dev.verbena.common.SystemCall;
import java.lang.foreign.MemorySegment;
import java.util.concurrent.ThreadLocalRandom;
import org.jspecify.annotations.Nullable;

/**
 * Shows whether a file has been truncated below one of its pages, even if it has grown again. Thread-safe.
 *
 * <p>It is a random word in a private mapping of that page, which never reaches the file. Linux keeps the private copy through
 * writes and punched holes, and drops it at a truncation. Only the kernel touches the word: where it gets EFAULT, Java code
 * would get SIGBUS, which the JVM turns into an error at some later time.
 */
final class TruncationMarker {
    private static final int LARGEST_PAGE = 65_536;
    private static final int PROT_READ_AND_WRITE = 3;
    private static final int MAP_PRIVATE = 2;
    private static final int EFD_CLOEXEC = 0x8_0000;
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
        long counter = SystemCall.EVENTFD2.call(marker.value, EFD_CLOEXEC, 0);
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
