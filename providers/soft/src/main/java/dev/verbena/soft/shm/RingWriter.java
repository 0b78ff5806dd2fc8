package dev.verbena.soft.shm;

import static dev.verbena.soft.shm.RingLayout.SLOTS;

import java.lang.foreign.MemorySegment;
import java.util.Arrays;

/**
 * Writes a stream of bytes as records. One thread at a time uses it.
 *
 * <p>All its positions are its own. From the peer it takes only the count of records consumed, and ignores one that cannot be true, so a
 * scribbling peer looks like one that does not read.
 */
public final class RingWriter {
    /** The reader copies one record while the writer copies the next. */
    private static final int MAX_RECORD = 32 << 10;

    private static final int LINE = 64;
    private static final int FEW_RECORDS = 64;

    /** Beyond this offset, a write first looks whether it can start the bulk area again. That keeps the pages in use few, and in the cache. */
    private static final int REWIND_FROM = 4 << 10;

    /** A writer that is ahead asks how far the reader has come once in so many records, since that takes a cache line from it. */
    private static final int RECORDS_PER_REFRESH = 16;

    private final SharedWords words;
    private final long consumedAt;
    private final SlotCursor slots;
    private final long bulk;
    private final int bulkBytes;

    /** The next record's slot is always kept free. */
    private final int maxUnread;

    /** For each slot of the header, the sequence number of its latest record. */
    private final long[] sequences = new long[SLOTS];

    /** For each unread record, at its sequence number modulo the length, {@link #bulkTail} after it. */
    private int[] bulkEnds = new int[FEW_RECORDS];

    private long produced;
    private long consumed;

    // Positions in the bulk area. They only rise, with overflow, until the area is started again.
    private int bulkHead;
    private int bulkTail;

    private boolean usedBody;

    /** {@code initiator} says which end this is. */
    RingWriter(MemorySegment memory, boolean initiator) {
        words = new SharedWords(memory);
        consumedAt = RingLayout.headerOf(!initiator) + RingLayout.CONSUMED;
        RingLayout layout = RingLayout.of(memory);
        slots = new SlotCursor(layout, initiator);
        sequences[0] = 1;
        bulk = layout.bulkOf(initiator);
        bulkBytes = layout.bulkBytes();
        maxUnread = layout.overflowSlots() - 1;
    }

    /** Returns how many bytes one write is sure to take. It asks the peer only if that would be less than {@code wanted}. */
    public int room(int wanted) {
        if (knownRoom() < wanted) {
            refresh();
        }
        return knownRoom();
    }

    /** One slot is left out, for a record that the end of the bulk area cuts in two. */
    private int knownRoom() {
        return Math.max(0, Math.min(freeBulk(), (freeSlots() - 1) * MAX_RECORD));
    }

    private int freeSlots() {
        return maxUnread - (int) (produced - consumed);
    }

    private int freeBulk() {
        return bulkBytes - (bulkTail - bulkHead);
    }

    private void refresh() {
        long claimed = words.getAcquire(consumedAt);
        if (claimed > consumed && claimed <= produced) {
            consumed = claimed;
            bulkHead = bulkEnds[(int) claimed & (bulkEnds.length - 1)];
        }
        if (consumed == produced) {
            bulkHead = 0;
            bulkTail = 0;
        }
    }

    /** Has up to {@code length} bytes copied in, and returns how many. */
    public int write(int length, Copier from) {
        if (freeSlots() == 0 || (length > RingLayout.MAX_INLINE && bulkOffset() + length > REWIND_FROM)) {
            refresh();
        }
        int count = 0;
        while (count < length && freeSlots() > 0) {
            int step = writeRecord(from, count, length - count);
            if (step == 0) {
                break;
            }
            count += step;
        }
        return count;
    }

    private int bulkOffset() {
        return bulkTail & (bulkBytes - 1);
    }

    /** Returns how many bytes the record holds, or 0 if the bulk area is full. */
    private int writeRecord(Copier from, int position, int wanted) {
        boolean overflows = isHeaderFull();
        int offset = bulkOffset();
        int length = wanted;
        if (wanted > RingLayout.MAX_INLINE) {
            length = Math.min(Math.min(wanted, MAX_RECORD), Math.min(freeBulk(), bulkBytes - offset));
            if (length == 0) {
                return 0;
            }
            bulkTail += (length + LINE - 1) & -LINE;
            usedBody = true;
        }
        long descriptorAt = slots.descriptorAt();
        boolean isBulk = length > RingLayout.MAX_INLINE;
        from.copy(position, isBulk ? bulk + offset : descriptorAt - length, length);
        long descriptor = RingLayout.descriptor(++produced, isBulk ? offset : 0, length);
        reserveNextSlot(overflows);
        words.setRelease(descriptorAt, overflows ? descriptor | RingLayout.NEXT_IN_OVERFLOW : descriptor);
        noteBulkEnd();
        return length;
    }

    private boolean isHeaderFull() {
        long blocker = sequences[slots.nextSlot()];
        if (blocker > consumed && (!slots.isInOverflow() || produced % RECORDS_PER_REFRESH == 0)) {
            refresh();
        }
        return blocker > consumed;
    }

    private void reserveNextSlot(boolean overflows) {
        if (!overflows) {
            sequences[slots.nextSlot()] = produced + 1;
        }
        usedBody |= overflows || slots.isInOverflow();
        slots.advance(overflows);
        if (overflows) {
            // It may have lain unused for so long that its old sequence number has come round again.
            words.setRelease(slots.descriptorAt(), 0L);
        }
    }

    private void noteBulkEnd() {
        if (produced - consumed > bulkEnds.length) {
            int[] few = bulkEnds;
            bulkEnds = new int[2 * few.length];
            Arrays.setAll(bulkEnds, index -> few[index & (few.length - 1)]);
        }
        bulkEnds[(int) produced & (bulkEnds.length - 1)] = bulkTail;
    }

    /** Returns false if a write of so many bytes is sure to touch the header alone. */
    boolean needsBody(int length) {
        return length > RingLayout.MAX_INLINE || slots.isInOverflow() || isHeaderFull();
    }

    /** Returns whether a write has used the body since {@link #takeBodyIsIdle} was last called. */
    public boolean usedBody() {
        return usedBody;
    }

    void markBodyUsed() {
        usedBody = true;
    }

    /** Returns whether all is read, and the body has not been used since the last call. */
    boolean takeBodyIsIdle() {
        boolean wasUsed = usedBody;
        usedBody = false;
        refresh();
        boolean isIdle = !wasUsed && consumed == produced;
        if (isIdle && bulkEnds.length > FEW_RECORDS) {
            bulkEnds = new int[FEW_RECORDS];
        }
        return isIdle;
    }
}
