package dev.verbena.soft.shm;

import static dev.verbena.soft.shm.RingLayout.WORD;

import dev.verbena.soft.net.IoVector;
import java.lang.foreign.MemorySegment;
import java.net.ProtocolException;

/**
 * Reads the peer's records as a stream of bytes. One thread at a time uses it.
 *
 * <p>The peer can rewrite the memory at any time. So a descriptor is read once and then checked, and each byte of data is copied out once,
 * before anything looks at it. Whatever the peer does, the result is some stream that it could have sent through a socket, or an error.
 */
final class RingReader {
    /** A writer that waits for slots has filled nearly all, so it is enough to look for one after this many. */
    private static final int SLOTS_PER_RELEASE = 16;

    private final MemorySegment memory;
    private final long consumedAt;
    private final SlotCursor slots;
    private final long bulk;
    private long consumed;

    private boolean madeRoom;

    // What is left of the record that is being read.
    private long at;
    private int left;
    private boolean isBulk;
    private boolean nextInOverflow;

    /** {@code initiator} says which end this is. */
    RingReader(MemorySegment memory, boolean initiator) {
        this.memory = memory;
        consumedAt = RingLayout.headerOf(initiator) + RingLayout.CONSUMED;
        slots = new SlotCursor(!initiator);
        bulk = RingLayout.bulkOf(!initiator);
    }

    boolean hasData() {
        return left > 0 || RingLayout.hasSequence((long) WORD.getAcquire(memory, slots.descriptorAt()), consumed + 1);
    }

    /** Fills the vector as far as there are bytes, and returns how many. */
    int read(IoVector into) throws ProtocolException {
        int count = 0;
        while (count < into.length() && (left > 0 || beginRecord())) {
            int step = Math.min(left, into.length() - count);
            into.copyFrom(count, memory, at, step);
            count += step;
            at += step;
            left -= step;
            if (left == 0) {
                slots.advance(nextInOverflow);
                WORD.setRelease(memory, consumedAt, ++consumed);
                madeRoom |= isBulk || consumed % SLOTS_PER_RELEASE == 0;
            }
        }
        return count;
    }

    private boolean beginRecord() throws ProtocolException {
        long descriptor = (long) WORD.getAcquire(memory, slots.descriptorAt());
        if (!RingLayout.hasSequence(descriptor, consumed + 1)) {
            return false;
        }
        int length = RingLayout.lengthOf(descriptor);
        int offset = RingLayout.offsetOf(descriptor);
        if (length == 0 || offset + length > RingLayout.BULK_BYTES) {
            throw new ProtocolException("the peer has damaged the shared memory: a record lies outside its ring");
        }
        isBulk = length > RingLayout.MAX_INLINE;
        at = isBulk ? bulk + offset : slots.descriptorAt() - length;
        nextInOverflow = (descriptor & RingLayout.NEXT_IN_OVERFLOW) != 0;
        left = length;
        return true;
    }

    /** Returns whether, since the last call, reading has freed something that the writer could be waiting for. */
    boolean takeMadeRoom() {
        boolean result = madeRoom;
        madeRoom = false;
        return result;
    }
}
