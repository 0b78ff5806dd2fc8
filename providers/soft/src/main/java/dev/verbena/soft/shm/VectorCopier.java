package dev.verbena.soft.shm;

import static java.util.Objects.requireNonNull;

import dev.verbena.soft.net.IoVector;
import dev.verbena.soft.net.NonTemporalCopy;
import java.lang.foreign.MemorySegment;
import java.net.ProtocolException;
import org.jspecify.annotations.Nullable;

/** Copies between {@link IoVector}s and the rings of one memory, without allocating. One thread at a time uses it. */
final class VectorCopier {
    /** A shorter piece of a vector is likely to be a request or a reply, which its reader wants from the cache. */
    private static final int NON_TEMPORAL_FROM = 32 << 10;

    private final MemorySegment memory;
    private final Copier intoRing = this::copyIntoRing;
    private final Copier outOfRing = this::copyOutOfRing;
    private @Nullable IoVector vector;

    VectorCopier(MemorySegment memory) {
        this.memory = memory;
    }

    int read(RingReader reader, IoVector into) throws ProtocolException {
        vector = into;
        return reader.read(into.length(), outOfRing);
    }

    int write(RingWriter writer, IoVector from) {
        vector = from;
        return writer.write(from.length(), intoRing);
    }

    private void copyOutOfRing(int position, long offset, int bytes) {
        requireNonNull(vector).copyFrom(position, memory, offset, bytes);
    }

    private void copyIntoRing(int position, long offset, int bytes) {
        IoVector from = requireNonNull(vector);
        for (int done = 0, step; done < bytes; done += step) {
            step = from.seek(position + done, bytes - done);
            int piece = from.currentPiece();
            if (from.length(piece) >= NON_TEMPORAL_FROM) {
                NonTemporalCopy.copy(from.memory(piece), from.currentOffset(), memory, offset + done, step);
            } else {
                MemorySegment.copy(from.memory(piece), from.currentOffset(), memory, offset + done, step);
            }
        }
    }
}
