package dev.verbena.internal.connection;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import dev.verbena.CompletionMonitor;
import dev.verbena.Device;
import dev.verbena.HeapReservation;
import dev.verbena.RdmaException;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * The beginning of a message, kept on the heap so that a later receive can finish what an earlier one gave up. Each byte is saved once, however
 * many receives give up. The bytes are in pieces, until {@link #toArray} moves them to an array of the whole length. Guarded by the connection's
 * {@link CompletionMonitor}.
 */
final class PartialMessage {
    final long length;

    /** How many bytes are saved. */
    long size;

    private final Device device;
    private final List<MemorySegment> pieces = new ArrayList<>(0);
    private final List<HeapReservation> heap = new ArrayList<>(0);
    private byte @Nullable [] array;

    PartialMessage(Device device, long length) {
        this.device = device;
        this.length = length;
    }

    /**
     * Returns an array for the whole message, which begins with the saved bytes.
     *
     * @throws RdmaException if the heap has no room, in which case nothing changes
     */
    byte[] toArray() throws RdmaException {
        if (array != null) {
            return array;
        }
        // Many peers that each announce a long message must not exhaust the heap together.
        HeapReservation reserved = length > ReceiveBacklog.LIMIT ? device.reserveHeap((int) length) : null;
        try {
            byte[] whole = new byte[(int) length];
            copyTo(MemorySegment.ofArray(whole));
            release();
            array = whole;
            if (reserved != null) {
                heap.add(reserved);
            }
            return whole;
        } catch (OutOfMemoryError e) {
            if (reserved != null) {
                reserved.close();
            }
            throw e;
        }
    }

    /** Saves the bytes of {@code source} from {@link #size} up to {@code end}. */
    void save(MemorySegment source, long end) throws RdmaException {
        long count = end - size;
        if (count == 0) {
            return;
        }
        if (array == null) {
            heap.add(device.reserveHeap((int) count));
            pieces.add(MemorySegment.ofArray(source.asSlice(size, count).toArray(JAVA_BYTE)));
        } else if (!source.equals(MemorySegment.ofArray(array))) {
            MemorySegment.copy(source, size, MemorySegment.ofArray(array), size, count);
        }
        size = end;
    }

    /** Puts the saved bytes at the start of {@code target}. */
    void copyTo(MemorySegment target) {
        if (array != null && !target.equals(MemorySegment.ofArray(array))) {
            MemorySegment.copy(array, 0, target, JAVA_BYTE, 0, (int) size);
        }
        long at = 0;
        for (MemorySegment piece : pieces) {
            MemorySegment.copy(piece, 0, target, at, piece.byteSize());
            at += piece.byteSize();
        }
    }

    void release() {
        heap.forEach(HeapReservation::close);
        heap.clear();
        pieces.clear();
    }
}
