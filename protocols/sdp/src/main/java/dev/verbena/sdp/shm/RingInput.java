package dev.verbena.sdp.shm;

import dev.verbena.soft.shm.Copier;
import dev.verbena.soft.shm.RingPair;
import java.net.ProtocolException;
import java.nio.ByteBuffer;

/** The reading half of a {@link RingStream}. Thread-safe. Its monitor keeps the memory mapped while it is used. */
final class RingInput implements Copier {
    /** Counting takes a step for each write of the peer's, and a program may ask before each read. */
    private static final int ENOUGH_TO_COUNT = 64 << 10;

    private static final ByteBuffer NONE = ByteBuffer.allocate(0);

    private final RingPair rings;
    private final ByteBuffer memory;
    private final Doorbell doorbell;
    private ByteBuffer target = NONE;
    private boolean closed;
    private long bytesRead;

    RingInput(RingPair rings, ByteBuffer memory, Doorbell doorbell) {
        this.rings = rings;
        this.memory = memory;
        this.doorbell = doorbell;
    }

    /** Takes what has arrived, if anything. */
    synchronized int read(ByteBuffer into) throws ProtocolException {
        if (!hasData()) {
            return 0;
        }
        target = into;
        try {
            int count = rings.reader.read(into.remaining(), this);
            into.position(into.position() + count);
            bytesRead += count;
            if (rings.reader.takeMadeRoom() && rings.takeDoorbellRequest(true)) {
                doorbell.ring();
            }
            return count;
        } finally {
            target = NONE;
        }
    }

    @Override
    public void copy(int position, long offset, int bytes) {
        target.put(target.position() + position, memory, (int) offset, bytes);
    }

    /** Returns whether there is data, or the peer has said that none will come. */
    synchronized boolean isReadable() {
        return closed || rings.reader.hasData() || RingStatus.endsInput(rings.peersStatus());
    }

    synchronized long peersStatus() {
        return closed ? 0 : rings.peersStatus();
    }

    synchronized long bytesRead() {
        return bytesRead;
    }

    synchronized int available() {
        return closed ? 0 : rings.reader.available(ENOUGH_TO_COUNT);
    }

    synchronized boolean hasData() {
        return !closed && rings.reader.hasData();
    }

    /** Returns whether data was left unread. */
    synchronized boolean close() {
        boolean hasUnread = hasData();
        closed = true;
        return hasUnread;
    }
}
