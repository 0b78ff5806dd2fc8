package dev.verbena.sdp.stream;

import dev.verbena.RemoteRegion;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.function.IntConsumer;
import org.jspecify.annotations.Nullable;

/**
 * Received data that is not yet read: bytes in receive buffers or the overflow buffer, followed by at most one SrcAvail of the
 * peer's. Guarded by its {@link SdpConnection}'s lock.
 */
final class ReceiveBuffer {
    private static final int MOST_TO_JOIN = 4096;
    private static final int NO_SLOT = -1;

    private final ArrayDeque<Chunk> chunks = new ArrayDeque<>();
    private final IntConsumer release;

    private int bytes;

    /** It is among the chunks while it is not empty. */
    private @Nullable Chunk overflow;

    /** The unread part of the buffer that the peer's SrcAvail advertises. */
    @Nullable
    RemoteRegion srcAvail;

    boolean isCancelled;
    boolean hasReceivedDisConn;

    /** {@code release} is given each slot that was emptied. */
    ReceiveBuffer(IntConsumer release) {
        this.release = release;
    }

    int available() {
        return bytes;
    }

    /** Takes the last bytes of a message. A few join those before them, or a few small writes would use up all credits. */
    void add(Chunk message, int count) {
        bytes += count;
        message.start = message.end - count;
        add(message);
    }

    private void add(Chunk chunk) {
        if (overflow != null && overflow.length() == 0) {
            overflow.start = 0;
            overflow.end = 0;
            chunks.add(overflow);
        }
        Chunk last = chunks.peekLast();
        int count = chunk.length();
        if (last != null
                && (count <= MOST_TO_JOIN || last.slot == NO_SLOT)
                && count <= last.buffer.byteSize() - last.end) {
            MemorySegment.copy(chunk.buffer, chunk.start, last.buffer, last.end, count);
            last.end += count;
            release.accept(chunk.slot);
        } else {
            chunks.add(chunk);
        }
    }

    /**
     * Copies what arrives from now on to a buffer, which frees its receive at once. The buffer has room for the peer's whole ring, and
     * for the newest chunks, whose receives give the peer its first credits.
     */
    void overflowInto(MemorySegment buffer) {
        ArrayDeque<Chunk> newest = new ArrayDeque<>();
        long room = buffer.byteSize() - SdpQueuePair.RING;
        while (!chunks.isEmpty() && chunks.getLast().length() <= room) {
            room -= chunks.getLast().length();
            newest.addFirst(chunks.removeLast());
        }
        overflow = new Chunk(NO_SLOT, buffer, 0);
        newest.forEach(this::add);
    }

    int take(ByteBuffer into) {
        MemorySegment target = MemorySegment.ofBuffer(into);
        int count = 0;
        while (!chunks.isEmpty() && count < target.byteSize()) {
            Chunk chunk = chunks.getFirst();
            int part = (int) Math.min(chunk.length(), target.byteSize() - count);
            MemorySegment.copy(chunk.buffer, chunk.start, target, count, part);
            count += part;
            chunk.start += part;
            if (chunk.start == chunk.end) {
                dropFirst();
            }
        }
        bytes -= count;
        into.position(into.position() + count);
        return count;
    }

    private void dropFirst() {
        Chunk first = chunks.removeFirst();
        first.start = first.end;
        if (first.slot != NO_SLOT) {
            release.accept(first.slot);
        }
    }

    void discard() {
        while (!chunks.isEmpty()) {
            dropFirst();
        }
        bytes = 0;
    }

    /** The unread part of a buffer. It starts as a whole received message. */
    static final class Chunk {
        final int slot;
        final MemorySegment buffer;
        int start;
        int end;

        Chunk(int slot, MemorySegment buffer, int end) {
            this.slot = slot;
            this.buffer = buffer;
            this.end = end;
        }

        MemorySegment bytes() {
            return buffer.asSlice(start, length());
        }

        int length() {
            return end - start;
        }
    }
}
