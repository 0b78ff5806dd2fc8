package dev.verbena.sdp.shm;

import dev.verbena.soft.shm.Copier;
import dev.verbena.soft.shm.RingPair;
import java.net.SocketException;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.TimeUnit;

/** The writing half of a {@link RingStream}, and the words that this end writes. Thread-safe. Its monitor keeps the memory mapped while it is used. */
final class RingOutput implements Copier {
    /** The stream is writable once it has this much room. */
    private static final int LOW_WATER = 64 << 10;

    private static final ByteBuffer NONE = ByteBuffer.allocate(0);

    /** Its queue has at most one task for each stream. */
    private static final ScheduledThreadPoolExecutor TRIMMER = new ScheduledThreadPoolExecutor(
            1,
            Thread.ofPlatform()
                    .daemon()
                    .name("verbena-sdp-trim")
                    .inheritInheritableThreadLocals(false)
                    .factory());

    static {
        TRIMMER.setKeepAliveTime(2, TimeUnit.SECONDS);
        TRIMMER.allowCoreThreadTimeOut(true);
    }

    private final RingPair rings;
    private final ByteBuffer memory;
    private final Doorbell doorbell;
    private final Runnable onWritable;
    private ByteBuffer source = NONE;
    private long status;
    private long bytesWritten;
    private boolean closed;

    /** Whether some thread or selector waits for room. One request serves all who wait, so each request must ask for that. */
    private boolean wantsRoom;

    private boolean hasWrittenToClosedPeer;
    private boolean isTrimScheduled;

    /** Whether a write has found its pages on their way back to the system. */
    private boolean awaitsTrim;

    /** {@code onWritable} runs when the stream has become writable without a doorbell. */
    RingOutput(RingPair rings, ByteBuffer memory, Doorbell doorbell, Runnable onWritable) {
        this.rings = rings;
        this.memory = memory;
        this.doorbell = doorbell;
        this.onWritable = onWritable;
    }

    /** Writes as much as there is room for. */
    synchronized int write(ByteBuffer from) throws SocketException {
        requireWritable();
        int count = put(from);
        wakePeer();
        return count;
    }

    synchronized long write(List<ByteBuffer> buffers) throws SocketException {
        requireWritable();
        long total = 0;
        for (ByteBuffer from : buffers) {
            total += put(from);
            if (from.hasRemaining()) {
                break;
            }
        }
        wakePeer();
        return total;
    }

    private void requireWritable() throws SocketException {
        if (closed) {
            throw new SocketException("Socket closed");
        }
        if (RingStatus.endsInput(status)) {
            throw new SocketException("Broken pipe");
        }
        if (hasPeerClosed()) {
            onWriteToClosedPeer();
        }
    }

    private int put(ByteBuffer from) {
        if (!rings.claimBody(from.remaining())) {
            awaitsTrim = true;
            return 0;
        }
        source = from;
        try {
            int count = rings.writer.write(from.remaining(), this);
            from.position(from.position() + count);
            bytesWritten += count;
            if (rings.writer.usedBody() && !isTrimScheduled) {
                scheduleTrim();
            }
            return count;
        } finally {
            source = NONE;
        }
    }

    @Override
    public void copy(int position, long offset, int bytes) {
        memory.put((int) offset, source, source.position() + position, bytes);
    }

    private void wakePeer() {
        if (rings.takeDoorbellRequest(false)) {
            doorbell.ring();
        }
    }

    private boolean hasPeerClosed() {
        return (rings.peersStatus() & RingStatus.CLOSED) != 0 || doorbell.hasHungUp();
    }

    /** As on TCP, the first write to a peer that has closed in order succeeds. Programs that end with a goodbye rely on that. */
    private void onWriteToClosedPeer() throws SocketException {
        long peers = rings.peersStatus();
        if (hasWrittenToClosedPeer || !RingStatus.isOrderly(peers) || (peers & RingStatus.RESET) != 0) {
            throw new SocketException("Broken pipe");
        }
        hasWrittenToClosedPeer = true;
    }

    /** Returns whether a write would make progress, or fail. */
    synchronized boolean isWritable() {
        if (closed || (status & RingStatus.ENDED) != 0 || (!awaitsTrim && rings.writer.room(LOW_WATER) >= LOW_WATER)) {
            wantsRoom = false;
            return true;
        }
        return hasPeerClosed();
    }

    synchronized long bytesWritten() {
        return bytesWritten;
    }

    synchronized void requestDoorbell(boolean forRoom) {
        if (!closed) {
            wantsRoom |= forRoom;
            rings.requestDoorbell(wantsRoom);
        }
    }

    /** Adds {@link RingStatus} flags, and wakes the peer. */
    synchronized void addStatus(long flags) {
        if (!closed) {
            status |= flags;
            rings.setStatus(status);
            wakePeer();
        }
    }

    /** Unmaps the memory, so the input must be closed first. */
    synchronized void close(long flags) {
        addStatus(flags | RingStatus.CLOSED);
        closed = true;
        rings.close();
    }

    @SuppressWarnings("FutureReturnValueIgnored") // It throws nothing.
    private void scheduleTrim() {
        isTrimScheduled = true;
        TRIMMER.schedule(this::trim, RingPair.TRIM_INTERVAL.toNanos(), TimeUnit.NANOSECONDS);
    }

    private synchronized void trim() {
        isTrimScheduled = false;
        if (!closed && !rings.trimIfIdle(this::onTrimmed)) {
            scheduleTrim();
        }
    }

    private void onTrimmed() {
        synchronized (this) {
            awaitsTrim = false;
        }
        onWritable.run();
    }
}
