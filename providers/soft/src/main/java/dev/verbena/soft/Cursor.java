package dev.verbena.soft;

import dev.verbena.spi.WorkRequest;
import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/** A position in the memory of a request or a grant, which steps over the gaps between segments. Reusable. */
public final class Cursor {
    private @Nullable WorkRequest request;
    private MemorySegment memory = MemorySegment.NULL;
    private int segment;
    private long offset;
    private long contiguous;

    /** Points at byte {@code position} of a request's data. */
    public void seek(WorkRequest target, long position) {
        request = target;
        segment = -1;
        contiguous = 0;
        advance(position);
    }

    /** Points into one plain range, which reaches to the end of {@code target}. */
    public void seek(MemorySegment target, long position) {
        request = null;
        memory = target;
        offset = position;
        contiguous = target.byteSize() - position;
    }

    public MemorySegment memory() {
        return memory;
    }

    public long offset() {
        return offset;
    }

    /** Returns how many bytes follow in {@link #memory}. It is 0 only at the very end. */
    public long contiguous() {
        return contiguous;
    }

    public void advance(long bytes) {
        WorkRequest current = request;
        while (bytes >= contiguous && current != null && segment + 1 < current.segmentCount()) {
            bytes -= contiguous;
            segment++;
            memory = current.memory(segment);
            offset = current.offset(segment);
            contiguous = current.length(segment);
        }
        if (bytes > contiguous) {
            throw new IndexOutOfBoundsException("a cursor ran " + (bytes - contiguous) + " bytes past its end");
        }
        offset += bytes;
        contiguous -= bytes;
    }

    /**
     * Copies bytes in, and moves past them.
     *
     * @throws LocalError if the memory is a request's, and is revoked or gone
     */
    public void put(MemorySegment source, long sourceOffset, long length) {
        for (long done = 0, step; done < length; done += step) {
            step = stepOf(length - done);
            copy(source, sourceOffset + done, memory, offset, step);
            advance(step);
        }
    }

    /** Copies bytes out, and otherwise does as {@link #put} does. */
    public void get(MemorySegment target, long targetOffset, long length) {
        for (long done = 0, step; done < length; done += step) {
            step = stepOf(length - done);
            copy(memory, offset, target, targetOffset + done, step);
            advance(step);
        }
    }

    private void copy(MemorySegment from, long fromOffset, MemorySegment to, long toOffset, long length) {
        requireNotRevoked();
        try {
            MemorySegment.copy(from, fromOffset, to, toOffset, length);
        } catch (IllegalStateException | InternalError gone) {
            if (request == null) {
                throw gone;
            }
            throw LocalError.memoryGone(request, gone);
        }
    }

    /** Throws a {@link LocalError} if the next byte is in a request's region that is revoked. */
    public void requireNotRevoked() {
        WorkRequest current = request;
        if (current != null && current.isRevoked(segment)) {
            throw LocalError.revoked(current);
        }
    }

    /** Returns how many of {@code wanted} bytes lie in one piece, which is at least one. */
    public long stepOf(long wanted) {
        if (contiguous == 0) {
            throw new IndexOutOfBoundsException("a cursor is " + wanted + " bytes short");
        }
        return Math.min(wanted, contiguous);
    }
}
