package dev.verbena.soft.shm;

import dev.verbena.soft.net.SharedMemory;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.VarHandle;
import java.time.Duration;

/**
 * One end of a connection's memory: a ring to read, a ring to write, and the words with which the ends ask for a doorbell and say how they end. The
 * owner carries the doorbells. One thread at a time reads, one writes and trims, and one requests doorbells. Nothing is called after {@link #close}.
 *
 * <p>No wake-up is lost. An end that stops polling stores its request, fences, and looks at the ring once more. Its peer stores a record,
 * fences, and looks for a request. So at least one of them sees the other's store.
 */
public final class RingPair {
    /** How often to call {@link #trimIfIdle} once the writer has used its body. */
    public static final Duration TRIM_INTERVAL = Duration.ofSeconds(1);

    private static final long WANTS_ROOM = 1;

    public final RingReader reader;
    public final RingWriter writer;

    private final SharedMemory shared;
    private final SharedWords words;
    private final boolean initiator;
    private final long ownHeader;
    private final long peersHeader;
    private long sleeps;

    /** The peer's request that was last answered. If the reader and the writer race for it, the peer gets two doorbells. */
    private volatile long answered;

    /** Whether the body may still be on its way back to the system. */
    private boolean trimming;

    /** Takes over the memory, whose size is that of a {@link RingLayout}. {@code initiator} says which end this is. */
    public RingPair(SharedMemory shared, boolean initiator) {
        this.shared = shared;
        this.initiator = initiator;
        MemorySegment memory = shared.segment;
        words = new SharedWords(memory);
        ownHeader = RingLayout.headerOf(initiator);
        peersHeader = RingLayout.headerOf(!initiator);
        reader = new RingReader(memory, initiator);
        writer = new RingWriter(memory, initiator);
    }

    /** Asks for one doorbell when the peer writes or, if {@code forRoom}, also when it reads. Look at the rings once more afterwards. */
    public void requestDoorbell(boolean forRoom) {
        words.setRelease(ownHeader + RingLayout.DOORBELL_REQUEST, 2 * ++sleeps + (forRoom ? WANTS_ROOM : 0));
        VarHandle.fullFence();
    }

    public void cancelDoorbell() {
        words.setRelease(ownHeader + RingLayout.DOORBELL_REQUEST, 0L);
    }

    /** Follows a write or, with {@code forRoom}, a read that has made room. Returns whether the caller must now ring the peer's doorbell. */
    public boolean takeDoorbellRequest(boolean forRoom) {
        VarHandle.fullFence();
        long request = words.getAcquire(peersHeader + RingLayout.DOORBELL_REQUEST);
        if (request == 0 || request == answered || (forRoom && (request & WANTS_ROOM) == 0)) {
            return false;
        }
        answered = request;
        return true;
    }

    /** The peer sees it only after all that was written before. */
    public void setStatus(long status) {
        words.setRelease(ownHeader + RingLayout.STATUS, status);
    }

    public long peersStatus() {
        return words.getAcquire(peersHeader + RingLayout.STATUS);
    }

    /**
     * Has the writer's body given back to the system, if all is read and it has not been used since the last call. Returns whether it does.
     * {@code onDone} runs on another thread, unless a write claims the body in time.
     */
    public boolean trimIfIdle(Runnable onDone) {
        if (!writer.takeBodyIsIdle()) {
            return false;
        }
        trimming = true;
        RingLayout layout = RingLayout.of(shared.segment);
        shared.discardLater(layout.bulkOf(initiator), layout.bodyBytes(), onDone);
        return true;
    }

    /** Precedes a write. Returns false if that must wait, since the pages that it needs are being given back right now. */
    public boolean claimBody(int length) {
        if (trimming && writer.needsBody(length)) {
            if (!shared.cancelDiscard()) {
                return false;
            }
            trimming = false;
            // The pages may not have gone, so they must be trimmed again.
            writer.markBodyUsed();
        }
        return true;
    }

    public void close() {
        shared.close();
    }
}
