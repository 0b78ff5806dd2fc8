package dev.verbena.sdp.stream;

import dev.verbena.RemoteRegion;
import dev.verbena.sdp.stream.SharedBuffers.Buffer;
import dev.verbena.sdp.stream.SharedBuffers.Kind;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Received data that is not yet read: bytes in receive slots or the overflow buffer, followed by at most one SrcAvail of the
 * peer's. Guarded by its {@link SdpConnection}'s lock.
 */
final class ReceiveBuffer {
    private static final int MOST_TO_JOIN = 4096;

    private final ArrayDeque<Chunk> chunks = new ArrayDeque<>();
    private final ReceiveSlots slots;
    private final SharedBuffers shared;
    private final Consumer<Chunk> release;

    private int bytes;

    /** It is among the chunks, and is given back once it has been read. */
    private @Nullable Buffer overflow;

    /** The unread part of the buffer that the peer's SrcAvail advertises. */
    @Nullable
    RemoteRegion srcAvail;

    boolean isCancelled;
    boolean hasReceivedDisConn;

    /** {@code release} is given each slot that was emptied. */
    ReceiveBuffer(ReceiveSlots slots, SharedBuffers shared, Consumer<Chunk> release) {
        this.slots = slots;
        this.shared = shared;
        this.release = release;
    }

    int available() {
        return bytes;
    }

    /** Takes the data of a message. */
    void add(Chunk data) {
        bytes += data.length();
        append(data);
    }

    /** A few bytes join those before them, or a few small writes would use up all credits. */
    private void append(Chunk chunk) {
        Chunk last = chunks.peekLast();
        int count = chunk.length();
        boolean isOutgrown = slots.isOutgrown(chunk);
        if (last != null
                && (count <= MOST_TO_JOIN || isOutgrown || last.slot == Chunk.NO_SLOT)
                && count <= last.room()) {
            last.memory.put(last.end, chunk.memory, chunk.start, count);
            last.end += count;
            release.accept(chunk);
            return;
        }
        if (isOutgrown) {
            slots.enlarge(chunk);
        }
        chunks.add(chunk);
    }

    /** Packs the data into the longer slots that there are now. That frees receives even if the program is not reading. */
    void onSlotsResized() {
        if (overflow == null && !chunks.isEmpty() && slots.isOutgrown(chunks.getLast())) {
            ArrayDeque<Chunk> all = new ArrayDeque<>(chunks);
            chunks.clear();
            all.forEach(this::append);
        }
    }

    boolean hasOverflow() {
        return overflow != null;
    }

    /**
     * Copies what arrives from now on to a buffer, which frees its receive at once. The buffer has room for the peer's whole ring, and
     * for the newest chunks, whose receives give the peer its first credits.
     *
     * @return false if there is no buffer to be had
     */
    boolean startOverflow() {
        Buffer buffer = shared.borrow(Kind.OVERFLOW);
        if (buffer == null) {
            return false;
        }
        ArrayDeque<Chunk> newest = new ArrayDeque<>();
        int room = Kind.OVERFLOW.bytes - SendRing.BYTES;
        while (!chunks.isEmpty() && chunks.getLast().length() <= room) {
            room -= chunks.getLast().length();
            newest.addFirst(chunks.removeLast());
        }
        overflow = buffer;
        chunks.add(new Chunk(Chunk.NO_SLOT, buffer.bytes()));
        newest.forEach(this::append);
        return true;
    }

    int take(ByteBuffer into) {
        int start = into.position();
        int at = start;
        for (Chunk chunk; at < into.limit() && (chunk = chunks.peekFirst()) != null; ) {
            int part = Math.min(chunk.length(), into.limit() - at);
            into.put(at, chunk.memory, chunk.start, part);
            at += part;
            bytes -= part;
            chunk.start += part;
            if (chunk.start == chunk.end) {
                dropFirst();
            }
        }
        into.position(at);
        return at - start;
    }

    private void dropFirst() {
        Chunk first = chunks.removeFirst();
        if (first.slot != Chunk.NO_SLOT) {
            release.accept(first);
        } else if (overflow != null) {
            shared.giveBack(overflow);
            overflow = null;
        }
    }

    void discard() {
        while (!chunks.isEmpty()) {
            dropFirst();
        }
        bytes = 0;
    }
}
