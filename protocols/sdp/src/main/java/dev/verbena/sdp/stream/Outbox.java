package dev.verbena.sdp.stream;

import dev.verbena.RemoteRegion;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import org.jspecify.annotations.Nullable;

/** What was written and has not yet left: bytes in a ring, and behind them at most one buffer of the caller's on offer. */
final class Outbox {
    private final MemorySegment ring;
    private long written;
    private long posted;

    @Nullable
    Offer offer;

    /** Whether nothing more may be written. */
    boolean isShut;

    /** Whether the stream ends behind these bytes. One that is shut and does not end is reset. */
    boolean ends;

    /** How many bytes must reach the peer even if its program does not read. */
    long flushed;

    Outbox(MemorySegment ring) {
        this.ring = ring;
    }

    void shut(boolean withEnd) {
        isShut = true;
        ends |= withEnd;
        flushed = written;
    }

    /** Returns how many bytes were written, ever. */
    long flush() {
        flushed = written;
        return written;
    }

    long written() {
        return written;
    }

    long posted() {
        return posted;
    }

    int room(long done) {
        return (int) (Wiring.RING - (written - done));
    }

    int unposted() {
        return (int) (written - posted);
    }

    void put(ByteBuffer from, int count) {
        MemorySegment source = MemorySegment.ofBuffer(from);
        int at = (int) (written % Wiring.RING);
        int first = Math.min(count, Wiring.RING - at);
        MemorySegment.copy(source, 0, ring, at, first);
        MemorySegment.copy(source, first, ring, 0, count - first);
        from.position(from.position() + count);
        written += count;
    }

    int nextAt() {
        return (int) (posted % Wiring.RING);
    }

    /** Takes as many bytes as lie in one piece, and returns how many. */
    int takeUpTo(int limit) {
        int count = Math.min(Math.min(limit, unposted()), Wiring.RING - nextAt());
        posted += count;
        return count;
    }

    /** A buffer that the peer may Read. Its first byte goes with the advertisement. */
    static final class Offer {
        final RemoteRegion buffer;
        final byte first;
        int sequence;

        /** 0 until it is advertised. */
        int taken;

        boolean isCancelled;
        boolean isDeclined;

        Offer(RemoteRegion buffer, byte first) {
            this.buffer = buffer;
            this.first = first;
        }

        boolean isOver() {
            return isDeclined || taken == buffer.length();
        }
    }
}
