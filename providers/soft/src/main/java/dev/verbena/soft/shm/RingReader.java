package dev.verbena.soft.shm;

import java.lang.foreign.MemorySegment;
import java.net.ProtocolException;

/**
 * Reads the peer's records as a stream of bytes. One thread at a time uses it.
 *
 * <p>The peer can rewrite the memory at any time. So a descriptor is read once and then checked, and each byte of data is copied out once,
 * before anything looks at it. Whatever the peer does, the result is some stream that it could have sent through a socket, or an error.
 */
public final class RingReader {
    /** A writer that waits for slots has filled nearly all, so it is enough to look for one after this many. */
    private static final int SLOTS_PER_RELEASE = 16;

    private final SharedWords words;
    private final long consumedAt;
    private final SlotCursor slots;
    private final long bulk;
    private final int bulkBytes;
    private long consumed;

    private boolean madeRoom;

    // What is left of the record that is being read.
    private long at;
    private int left;
    private boolean isBulk;
    private boolean nextInOverflow;

    /** {@code initiator} says which end this is. */
    RingReader(MemorySegment memory, boolean initiator) {
        words = new SharedWords(memory);
        consumedAt = RingLayout.headerOf(initiator) + RingLayout.CONSUMED;
        RingLayout layout = RingLayout.of(memory);
        slots = new SlotCursor(layout, !initiator);
        bulk = layout.bulkOf(!initiator);
        bulkBytes = layout.bulkBytes();
    }

    public boolean hasData() {
        return left > 0 || RingLayout.hasSequence(words.getAcquire(slots.descriptorAt()), consumed + 1);
    }

    /** Returns how many bytes are waiting, or {@code enough} or more as soon as it has counted so many. */
    public int available(int enough) {
        SlotCursor ahead = new SlotCursor(slots);
        long sequence = consumed + 1;
        if (left > 0) {
            ahead.advance(nextInOverflow);
            sequence++;
        }
        int count = left;
        for (; count < enough && sequence - consumed <= bulkBytes / RingLayout.SLOT_BYTES; sequence++) {
            long descriptor = words.getAcquire(ahead.descriptorAt());
            if (!RingLayout.hasSequence(descriptor, sequence)) {
                break;
            }
            count += RingLayout.lengthOf(descriptor);
            ahead.advance((descriptor & RingLayout.NEXT_IN_OVERFLOW) != 0);
        }
        return count;
    }

    /** Has up to {@code most} bytes copied out, and returns how many. */
    public int read(int most, Copier into) throws ProtocolException {
        int count = 0;
        while (count < most && (left > 0 || beginRecord())) {
            int step = Math.min(left, most - count);
            into.copy(count, at, step);
            count += step;
            at += step;
            left -= step;
            if (left == 0) {
                slots.advance(nextInOverflow);
                words.setRelease(consumedAt, ++consumed);
                madeRoom |= isBulk || consumed % SLOTS_PER_RELEASE == 0;
            }
        }
        return count;
    }

    private boolean beginRecord() throws ProtocolException {
        long descriptor = words.getAcquire(slots.descriptorAt());
        if (!RingLayout.hasSequence(descriptor, consumed + 1)) {
            return false;
        }
        int length = RingLayout.lengthOf(descriptor);
        int offset = RingLayout.offsetOf(descriptor);
        if (length == 0 || offset + length > bulkBytes) {
            throw new ProtocolException("the peer has damaged the shared memory: a record lies outside its ring");
        }
        isBulk = length > RingLayout.MAX_INLINE;
        at = isBulk ? bulk + offset : slots.descriptorAt() - length;
        nextInOverflow = (descriptor & RingLayout.NEXT_IN_OVERFLOW) != 0;
        left = length;
        return true;
    }

    /** Returns whether, since the last call, reading has freed something that the writer could be waiting for. */
    public boolean takeMadeRoom() {
        boolean result = madeRoom;
        madeRoom = false;
        return result;
    }
}
