package dev.verbena.guard;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** What a range held when it was posted. The start is kept byte for byte, and the rest as sums of blocks. Reusable. */
public final class PostedRange {
    /** How much of a receive is watched. Most are far longer than their message, which should not pay for that. */
    public static final int WATCHED_OF_RECEIVE = 1024;

    /** How much of any other range is watched, which bounds the time that a flush takes. */
    public static final int WATCHED = 16 << 20;

    /** How much of a range is kept as it was. */
    private static final int KEPT = 16 << 10;

    private static final int BLOCKS = 64;
    private static final long MIXER = 0x9E3779B97F4A7C15L;

    private MemorySegment kept = MemorySegment.NULL;
    private long[] sums = {};
    private MemorySegment memory = MemorySegment.NULL;
    private @Nullable History history;
    private @Nullable Site site;
    private long offset;
    private long length;

    public void watch(MemorySegment memory, long offset, long length, History history, Site site) {
        this.memory = memory;
        this.offset = offset;
        this.length = length;
        this.site = site;
        try {
            remember();
            this.history = history;
        } catch (IllegalStateException | InternalError gone) {
            // The device fails such a request, and says why.
            this.history = null;
        }
    }

    private void remember() {
        int keep = (int) Math.min(length, KEPT);
        if (kept.byteSize() < keep) {
            kept = MemorySegment.ofArray(new byte[Integer.highestOneBit(2 * keep - 1)]);
        }
        MemorySegment.copy(memory, offset, kept, 0, keep);
        if (length > KEPT) {
            sums = sums.length == 0 ? new long[BLOCKS] : sums;
            for (int block = 0; block < BLOCKS; block++) {
                sums[block] = sum(block);
            }
        }
    }

    /** Stops watching without looking. */
    public void forget() {
        history = null;
    }

    /** Stops watching, and reports a change at or after {@code from}, before which the device itself may have written. */
    public void verify(long from, Consumer<Finding> findings) {
        History owner = history;
        history = null;
        if (owner == null) {
            return;
        }
        String damage;
        try {
            damage = damageFrom(from);
        } catch (IllegalStateException | InternalError gone) {
            damage = "so that it cannot be read: its arena was closed, or its file cut short";
        }
        if (damage != null) {
            findings.accept(owner.damage(
                    "changed while posted",
                    "was changed while it was posted, " + damage,
                    site,
                    "leave a posted range alone until its completion is polled, or post it inline"));
        }
    }

    private @Nullable String damageFrom(long from) {
        long keep = Math.min(length, KEPT);
        if (from < keep && MemorySegment.mismatch(kept, from, keep, memory, offset + from, offset + keep) >= 0) {
            return Damage.between(
                    kept.asSlice(from, keep - from), memory.asSlice(offset + from, keep - from), offset + from);
        }
        for (int block = 0; length > KEPT && block < BLOCKS; block++) {
            if (sums[block] != sum(block)) {
                return "somewhere " + Damage.range(start(block), start(block + 1) - start(block));
            }
        }
        return null;
    }

    private long start(int block) {
        return offset + KEPT + (length - KEPT) * block / BLOCKS;
    }

    /** Each step is a bijection, so no change to one word goes unseen. Two lanes keep the multiplier busy. */
    private long sum(int block) {
        long at = start(block);
        long end = start(block + 1);
        long even = 0;
        long odd = 0;
        for (; at + 2 * Long.BYTES <= end; at += 2 * Long.BYTES) {
            even = Long.rotateLeft(even ^ memory.get(ValueLayout.JAVA_LONG_UNALIGNED, at), 29) * MIXER;
            odd = Long.rotateLeft(odd ^ memory.get(ValueLayout.JAVA_LONG_UNALIGNED, at + Long.BYTES), 29) * MIXER;
        }
        for (; at < end; at++) {
            even = (even ^ memory.get(JAVA_BYTE, at)) * MIXER;
        }
        return even + Long.rotateLeft(odd, 32);
    }
}
