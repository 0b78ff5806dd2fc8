package dev.verbena.soft.shm;

import static dev.verbena.soft.shm.RingLayout.BULK_BYTES;
import static dev.verbena.soft.shm.RingLayout.SLOTS;
import static dev.verbena.soft.shm.RingLayout.WORD;

import dev.verbena.soft.net.IoVector;
import java.lang.foreign.MemorySegment;

/**
 * Writes a stream of bytes as records. One thread at a time uses it.
 *
 * <p>All its positions are its own. From the peer it takes only the count of records consumed, and ignores one that cannot be true, so a
 * scribbling peer looks like one that does not read.
 */
final class RingWriter {
    /** The reader copies one record while the writer copies the next. */
    private static final int MAX_RECORD = 32 << 10;

    private static final int LINE = 64;

    /** Beyond this offset, a write first looks whether it can start the bulk area again. That keeps the pages in use few, and in the cache. */
    private static final int REWIND_FROM = 4 << 10;

    private final MemorySegment memory;
    private final long consumedAt;
    private final long firstDescriptor;
    private final long bulk;

    /** For each slot, {@link #bulkTail} after its record. */
    private final int[] bulkEnds = new int[SLOTS];

    private long produced;
    private long consumed;
    private int slot;

    // Positions in the bulk area. They only rise, with overflow, until the area is started again.
    private int bulkHead;
    private int bulkTail;

    private boolean usedBulk;

    /** {@code initiator} says which end this is. */
    RingWriter(MemorySegment memory, boolean initiator) {
        this.memory = memory;
        consumedAt = RingLayout.headerOf(!initiator) + RingLayout.CONSUMED;
        firstDescriptor = RingLayout.descriptorOf(initiator, 0);
        bulk = RingLayout.bulkOf(initiator);
    }

    /** Returns how many bytes one write is sure to take. It asks the peer only if that would be less than {@code wanted}. */
    int room(int wanted) {
        if (knownRoom() < wanted) {
            refresh();
        }
        return knownRoom();
    }

    /** One slot is spare, for a record that the end of the bulk area cuts in two. */
    private int knownRoom() {
        return Math.max(0, Math.min(freeBulk(), (freeSlots() - 1) * MAX_RECORD));
    }

    private int freeSlots() {
        return SLOTS - (int) (produced - consumed);
    }

    private int freeBulk() {
        return BULK_BYTES - (bulkTail - bulkHead);
    }

    private void refresh() {
        long claimed = (long) WORD.getAcquire(memory, consumedAt);
        if (claimed > consumed && claimed <= produced) {
            consumed = claimed;
            bulkHead = bulkEnds[(int) ((claimed - 1) % SLOTS)];
        }
        if (consumed == produced) {
            bulkHead = 0;
            bulkTail = 0;
        }
    }

    /** Returns how many bytes of the vector it took. */
    int write(IoVector from) {
        int length = from.length();
        if (freeSlots() == 0
                || (length > RingLayout.MAX_INLINE && (bulkTail & (BULK_BYTES - 1)) + length > REWIND_FROM)) {
            refresh();
        }
        int count = 0;
        while (count < length && freeSlots() > 0) {
            long descriptorAt = firstDescriptor + (long) slot * RingLayout.SLOT_BYTES;
            int offset = bulkTail & (BULK_BYTES - 1);
            int step = length - count;
            if (step > RingLayout.MAX_INLINE) {
                step = Math.min(Math.min(step, MAX_RECORD), Math.min(freeBulk(), BULK_BYTES - offset));
                if (step == 0) {
                    break;
                }
                bulkTail += (step + LINE - 1) & -LINE;
                usedBulk = true;
            }
            boolean isBulk = step > RingLayout.MAX_INLINE;
            from.copyTo(count, memory, isBulk ? bulk + offset : descriptorAt - step, step);
            WORD.setRelease(memory, descriptorAt, RingLayout.descriptor(++produced, isBulk ? offset : 0, step));
            bulkEnds[slot] = bulkTail;
            slot = RingLayout.slotAfter(slot);
            count += step;
        }
        return count;
    }

    /** Returns whether a write has used the bulk area since {@link #takeBulkIsIdle} was last called. */
    boolean usedBulk() {
        return usedBulk;
    }

    /** Returns whether the bulk area is empty, and has not been used since the last call. */
    boolean takeBulkIsIdle() {
        boolean wasUsed = usedBulk;
        usedBulk = false;
        refresh();
        return !wasUsed && bulkHead == bulkTail;
    }
}
