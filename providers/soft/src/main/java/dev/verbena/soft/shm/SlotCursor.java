package dev.verbena.soft.shm;

/** The slot of the next record in one direction. The writer and the reader each have one, and move it by the same flags. */
final class SlotCursor {
    private final long firstDescriptor;
    private final long firstOverflowDescriptor;
    private final int overflowSlots;

    // The slot of each kind that was used last, or is in use.
    private int slot;
    private int overflowSlot = -1;

    private boolean inOverflow;

    /** {@code initiator} says which end writes. */
    SlotCursor(RingLayout layout, boolean initiator) {
        firstDescriptor = RingLayout.headerOf(initiator) + RingLayout.FIRST_SLOT + RingLayout.MAX_INLINE;
        firstOverflowDescriptor = layout.bulkOf(initiator) + layout.bulkBytes() + RingLayout.MAX_INLINE;
        overflowSlots = layout.overflowSlots();
    }

    SlotCursor(SlotCursor other) {
        firstDescriptor = other.firstDescriptor;
        firstOverflowDescriptor = other.firstOverflowDescriptor;
        overflowSlots = other.overflowSlots;
        slot = other.slot;
        overflowSlot = other.overflowSlot;
        inOverflow = other.inOverflow;
    }

    long descriptorAt() {
        return inOverflow
                ? firstOverflowDescriptor + (long) overflowSlot * RingLayout.SLOT_BYTES
                : firstDescriptor + (long) slot * RingLayout.SLOT_BYTES;
    }

    boolean isInOverflow() {
        return inOverflow;
    }

    /** Returns the slot of the header that comes next. */
    int nextSlot() {
        return slot + 1 == RingLayout.SLOTS ? 0 : slot + 1;
    }

    void advance(boolean toOverflow) {
        inOverflow = toOverflow;
        if (toOverflow) {
            overflowSlot = (overflowSlot + 1) & (overflowSlots - 1);
        } else {
            slot = nextSlot();
        }
    }
}
