package dev.verbena.sdp.stream;

import dev.verbena.RemoteRegion;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.function.IntConsumer;
import org.jspecify.annotations.Nullable;

/** What has come and is not yet read: bytes in receive buffers, and behind them at most one advertised buffer of the peer's. */
final class Inbox {
    private final ArrayDeque<Wiring.Arrival> chunks = new ArrayDeque<>();
    private final IntConsumer release;
    private int taken;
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

    void add(int slot, MemorySegment data) {
        chunks.add(new Wiring.Arrival(slot, data));
        bytes += (int) data.byteSize();
    }

    int take(ByteBuffer into) {
        MemorySegment target = MemorySegment.ofBuffer(into);
        int count = 0;
        while (!chunks.isEmpty() && count < target.byteSize()) {
            MemorySegment chunk = chunks.getFirst().bytes();
            int part = (int) Math.min(chunk.byteSize() - taken, target.byteSize() - count);
            MemorySegment.copy(chunk, taken, target, count, part);
            count += part;
            taken += part;
            if (taken == chunk.byteSize()) {
                dropFirst();
            }
        }
        bytes -= count;
        into.position(into.position() + count);
        return count;
    }

    private void dropFirst() {
        taken = 0;
        release.accept(chunks.removeFirst().slot());
    }

    void discard() {
        while (!chunks.isEmpty()) {
            dropFirst();
        }
        bytes = 0;
    }
}
