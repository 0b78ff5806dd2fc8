package dev.verbena.sdp.stream;

import dev.verbena.RemoteRegion;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import org.jspecify.annotations.Nullable;

/**
 * Written data that is not yet sent: bytes in a ring, followed by at most one buffer of the caller's that a SrcAvail advertises.
 * Guarded by its {@link SdpConnection}'s lock.
 */
final class SendBuffer {
    private final MemorySegment ring;
    private long written;
    private long posted;

    @Nullable
    SrcAvail srcAvail;

    /** Whether nothing more may be written. */
    boolean isShut;

    /** Whether the stream ends behind these bytes. One that is shut and does not end is reset. */
    boolean ends;

    /** How many bytes must reach the peer even if its program does not read. */
    long flushed;

    SendBuffer(MemorySegment ring) {
        this.ring = ring;
    }

    void shut(boolean withEnd) {
        isShut = true;
        ends |= withEnd;
        flushed = written;
    }

    /** Returns the total bytes written. */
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
        return (int) (SdpQueuePair.RING - (written - done));
    }

    int unposted() {
        return (int) (written - posted);
    }

    void put(ByteBuffer from, int count) {
        MemorySegment source = MemorySegment.ofBuffer(from);
        int at = (int) (written % SdpQueuePair.RING);
        int first = Math.min(count, SdpQueuePair.RING - at);
        MemorySegment.copy(source, 0, ring, at, first);
        MemorySegment.copy(source, first, ring, 0, count - first);
        from.position(from.position() + count);
        written += count;
    }

    int nextAt() {
        return (int) (posted % SdpQueuePair.RING);
    }

    /** Takes as many bytes as lie in one piece, and returns how many. */
    int takeUpTo(int limit) {
        int count = Math.min(Math.min(limit, unposted()), SdpQueuePair.RING - nextAt());
        posted += count;
        return count;
    }

    /** A buffer that the peer may Read. Its first byte goes inline in the SrcAvail. */
    static final class SrcAvail {
        final RemoteRegion buffer;
        final byte first;
        int sequence;

        /** 0 until it is advertised. */
        int taken;

        boolean isCancelled;
        boolean isDeclined;

        SrcAvail(RemoteRegion buffer, byte first) {
            this.buffer = buffer;
            this.first = first;
        }

        boolean isOver() {
            return isDeclined || taken == buffer.length();
        }
    }
}
