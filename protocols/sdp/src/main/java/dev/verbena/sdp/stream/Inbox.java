package dev.verbena.sdp.stream;

import dev.verbena.RemoteRegion;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.function.IntConsumer;
import org.jspecify.annotations.Nullable;

/** What has come and is not yet read: bytes in receive buffers, and behind them at most one advertised buffer of the peer's. */
final class Inbox {
    private static final int MOST_TO_JOIN = 4096;

    private final ArrayDeque<Chunk> chunks = new ArrayDeque<>();
    private final IntConsumer release;

    private int bytes;

    /** What is left of the peer's advertisement. */
    @Nullable
    RemoteRegion advertised;

    boolean isCancelled;
    boolean hasEnded;

    /** {@code release} is given each slot that was emptied. */
    Inbox(IntConsumer release) {
        this.release = release;
    }

    int available() {
        return bytes;
    }

    /** Takes the last bytes of a message. A few join those before them, or a few small writes would use up all credits. */
    void add(Wiring.Arrival message, int count) {
        Chunk last = chunks.peekLast();
        bytes += count;
        if (last != null && count <= MOST_TO_JOIN && count <= last.buffer.byteSize() - last.end) {
            MemorySegment.copy(message.buffer(), message.length() - count, last.buffer, last.end, count);
            last.end += count;
            release.accept(message.slot());
        } else {
            chunks.add(new Chunk(message, count));
        }
    }

    int take(ByteBuffer into) {
        MemorySegment target = MemorySegment.ofBuffer(into);
        int count = 0;
        while (!chunks.isEmpty() && count < target.byteSize()) {
            Chunk chunk = chunks.getFirst();
            int part = (int) Math.min(chunk.end - chunk.start, target.byteSize() - count);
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
        release.accept(chunks.removeFirst().slot);
    }

    void discard() {
        while (!chunks.isEmpty()) {
            dropFirst();
        }
        bytes = 0;
    }

    private static final class Chunk {
        final int slot;
        final MemorySegment buffer;
        int start;
        int end;

        Chunk(Wiring.Arrival message, int count) {
            slot = message.slot();
            buffer = message.buffer();
            end = message.length();
            start = end - count;
        }
    }
}
