package dev.verbena.internal.connection;

import dev.verbena.CompletionMonitor;
import dev.verbena.Device;
import dev.verbena.HeapReservation;
import dev.verbena.RdmaException;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import org.jspecify.annotations.Nullable;

/**
 * Messages that were moved from their receive buffers to the heap, so that a peer can send many small ones before this side takes
 * any. Each is stored as its length and then its bytes, and the newest may be incomplete. It holds no memory while it is empty.
 * Guarded by the connection's {@link CompletionMonitor}.
 */
final class ReceiveBacklog {
    /** The most bytes of payload, and also the most messages. */
    static final int LIMIT = 64 * 1024;

    private static final ByteBuffer EMPTY = ByteBuffer.allocate(0);

    private final Device device;

    /** Read from its position, and written at its limit. */
    private ByteBuffer stored = EMPTY;

    private @Nullable HeapReservation heap;
    private int messages;

    ReceiveBacklog(Device device) {
        this.device = device;
    }

    boolean isEmpty() {
        return !stored.hasRemaining();
    }

    boolean hasRoomFor(int payload) {
        return messages < LIMIT && payload <= LIMIT - (stored.remaining() - messages * Integer.BYTES);
    }

    /**
     * Appends one fragment.
     *
     * @param messageLength the length of the message that it begins, or -1 if it continues one
     * @throws RdmaException if the heap has no room, in which case nothing is stored
     */
    void add(int messageLength, MemorySegment source, long offset, int payload) throws RdmaException {
        int size = payload + (messageLength < 0 ? 0 : Integer.BYTES);
        if (stored.capacity() - stored.limit() < size) {
            reallocate(stored.remaining() + size);
        }
        int at = stored.limit();
        stored.limit(at + size);
        if (messageLength >= 0) {
            stored.putInt(at, messageLength);
            messages++;
        }
        MemorySegment.copy(source, offset, MemorySegment.ofArray(stored.array()), (long) at + size - payload, payload);
    }

    private void reallocate(int needed) throws RdmaException {
        int capacity = needed + needed / 2;
        HeapReservation reserved = device.reserveHeap(capacity);
        stored = ByteBuffer.allocate(capacity).put(stored).flip();
        releaseHeap();
        heap = reserved;
    }

    private void releaseHeap() {
        if (heap != null) {
            heap.close();
            heap = null;
        }
    }

    /** Returns the length of the oldest message, of which nothing has been taken. */
    int peekLength() {
        return stored.getInt(stored.position());
    }

    /** Takes the oldest message as far as it is here, and returns how many bytes that was. */
    int takeFirst(MemorySegment target) {
        int length = peekLength();
        int count = take(Integer.BYTES, target, 0, length);
        messages = Math.max(0, messages - 1);
        return count;
    }

    /** Takes up to {@code wanted} further bytes of a message that is partly taken. */
    int takeFurther(MemorySegment target, long offset, long wanted) {
        return take(0, target, offset, wanted);
    }

    private int take(int skipped, MemorySegment target, long offset, long wanted) {
        int from = stored.position() + skipped;
        int count = (int) Math.min(wanted, stored.limit() - from);
        MemorySegment.copy(MemorySegment.ofArray(stored.array()), from, target, offset, count);
        stored.position(from + count);
        if (isEmpty()) {
            clear();
        }
        return count;
    }

    /** Forgets the newest message, of which {@code payload} bytes are here and none has been taken. */
    void dropNewest(long payload) {
        stored.limit(stored.limit() - Math.toIntExact(payload) - Integer.BYTES);
        messages--;
        if (isEmpty()) {
            clear();
        }
    }

    void clear() {
        releaseHeap();
        stored = EMPTY;
        messages = 0;
    }
}
