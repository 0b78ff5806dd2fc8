package dev.verbena.sdp.stream;

import dev.verbena.Region;
import dev.verbena.sdp.stream.SharedBuffers.Buffer;
import dev.verbena.sdp.stream.SharedBuffers.Kind;
import java.nio.ByteBuffer;
import org.jspecify.annotations.Nullable;

/**
 * The memory that holds written bytes until their Sends complete. That is a small ring of the connection's own while the bytes fit it,
 * and otherwise a borrowed one, which goes back as soon as it is empty. Guarded by its {@link SdpConnection}'s lock.
 */
final class SendRing {
    static final int BYTES = 256 * 1024;
    static final int OWN_BYTES = 2 * 1024;

    // Totals of the stream's bytes, each at most the one before.
    long written;
    long posted;
    long completed;

    /** Whether it was refused a ring, and so makes do with its own until this is cleared. */
    boolean wasRefused;

    private final SharedBuffers shared;
    private final Region ownRegion;
    private final ByteBuffer ownBytes;
    private final int ownOffset;
    private @Nullable Buffer borrowed;

    /** The position in the stream that lies at the start of the ring. */
    private long origin;

    /** Its own ring is at an offset of a region, which {@code ownBytes} views. */
    SendRing(SharedBuffers shared, Region ownRegion, ByteBuffer ownBytes, int ownOffset) {
        this.shared = shared;
        this.ownRegion = ownRegion;
        this.ownBytes = ownBytes;
        this.ownOffset = ownOffset;
    }

    /** Returns how much it can hold, counting on a ring that it has not asked for yet. */
    int capacity() {
        return wasRefused ? OWN_BYTES : BYTES;
    }

    int room() {
        return capacity() - used();
    }

    private int used() {
        return (int) (written - completed);
    }

    int unposted() {
        return (int) (written - posted);
    }

    boolean isBorrowed() {
        return borrowed != null;
    }

    /** Takes as much as there is room for, and returns how much that is. */
    int put(ByteBuffer from) {
        if (borrowed == null && !wasRefused && from.remaining() > OWN_BYTES - used()) {
            borrow();
        }
        int count = Math.min(from.remaining(), room());
        int position = from.position();
        int first = Math.min(count, bytesToWrap(written));
        ByteBuffer bytes = borrowed == null ? ownBytes : borrowed.bytes();
        bytes.put(offsetOf(written), from, position, first);
        if (first < count) {
            bytes.put(offsetOf(written + first), from, position + first, count - first);
        }
        from.position(position + count);
        written += count;
        return count;
    }

    /** The bytes that are posted stay where they are, and the others move. */
    private void borrow() {
        Buffer ring = shared.borrow(Kind.RING);
        if (ring == null) {
            wasRefused = true;
            return;
        }
        int first = nextLength();
        ring.bytes().put(0, ownBytes, nextOffset(), first);
        ring.bytes().put(first, ownBytes, ownOffset, unposted() - first);
        borrowed = ring;
        origin = posted;
    }

    Region region() {
        return borrowed == null ? ownRegion : borrowed.region();
    }

    /** Returns where in the {@link #region} the unposted bytes start. */
    int nextOffset() {
        return offsetOf(posted);
    }

    /** Returns how many of the unposted bytes lie in one piece. */
    int nextLength() {
        return Math.min(unposted(), bytesToWrap(posted));
    }

    private int offsetOf(long position) {
        return (borrowed == null ? ownOffset : 0) + indexOf(position);
    }

    private int bytesToWrap(long position) {
        return size() - indexOf(position);
    }

    private int indexOf(long position) {
        return (int) (position - origin) & (size() - 1);
    }

    private int size() {
        return borrowed == null ? OWN_BYTES : BYTES;
    }

    void onCompleted(int count) {
        completed += count;
        if (completed == written) {
            // The next write then lies in one piece.
            origin = written;
            if (borrowed != null) {
                shared.giveBack(borrowed);
                borrowed = null;
            }
        }
    }

    /** Lets go of what it has borrowed, once the queue pair is disconnected. */
    void free() {
        if (borrowed != null) {
            shared.discard(borrowed);
            borrowed = null;
        }
    }
}
