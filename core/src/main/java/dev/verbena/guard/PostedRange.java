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

    /** Up to here a loop over words is quicker than the bulk calls. */
    private static final int SHORT = 256;

    private static final int BLOCKS = 64;
    private static final long MIXER = 0x9E3779B97F4A7C15L;

    private long[] kept = {};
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
        int words = Math.ceilDiv(keep, Long.BYTES);
        if (kept.length < words) {
            kept = new long[Integer.highestOneBit(2 * words - 1)];
        }
        if (isShortWords()) {
            for (int word = 0; word < words; word++) {
                kept[word] = word(offset + (long) word * Long.BYTES);
            }
            return;
        }
        MemorySegment.copy(memory, offset, MemorySegment.ofArray(kept), 0, keep);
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
    public void verify(long from, boolean receive, Consumer<Finding> findings) {
        History owner = history;
        history = null;
        if (owner == null || from >= length) {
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
                    receive
                            ? "give each posted receive a range of its own, and leave it alone until its completion is polled"
                            : "leave a posted range alone until its completion is polled, or post it inline"));
        }
    }

    private @Nullable String damageFrom(long from) {
        if (isShortWords() && isUnchangedFrom((int) from / Long.BYTES)) {
            return null;
        }
        long keep = Math.min(length, KEPT);
        MemorySegment before = MemorySegment.ofArray(kept);
        if (from < keep && MemorySegment.mismatch(before, from, keep, memory, offset + from, offset + keep) >= 0) {
            return Damage.between(
                    before.asSlice(from, keep - from), memory.asSlice(offset + from, keep - from), offset + from);
        }
        for (int block = 0; length > KEPT && block < BLOCKS; block++) {
            if (sums[block] != sum(block)) {
                return "somewhere " + Damage.range(start(block), start(block + 1) - start(block));
            }
        }
        return null;
    }

    private boolean isShortWords() {
        return length <= SHORT && length % Long.BYTES == 0;
    }

    private boolean isUnchangedFrom(int firstWord) {
        long difference = 0;
        for (int word = firstWord; word < (int) length / Long.BYTES; word++) {
            difference |= kept[word] ^ word(offset + (long) word * Long.BYTES);
        }
        return difference == 0;
    }

    private long word(long at) {
        return memory.get(ValueLayout.JAVA_LONG_UNALIGNED, at);
    }

    private long start(int block) {
        return offset + KEPT + (length - KEPT) * block / BLOCKS;
    }

    /** Each step is a bijection, so no change to one word goes unseen. Four lanes keep the multiplier busy. */
    private long sum(int block) {
        long at = start(block);
        long end = start(block + 1);
        long a = 0;
        long b = 0;
        long c = 0;
        long d = 0;
        for (; at + 4 * Long.BYTES <= end; at += 4 * Long.BYTES) {
            a = mix(a, word(at));
            b = mix(b, word(at + Long.BYTES));
            c = mix(c, word(at + 2 * Long.BYTES));
            d = mix(d, word(at + 3 * Long.BYTES));
        }
        for (; at < end; at++) {
            a = mix(a, memory.get(JAVA_BYTE, at));
        }
        return mix(mix(mix(a, b), c), d);
    }

    private static long mix(long sum, long word) {
        return Long.rotateLeft(sum ^ word, 29) * MIXER;
    }
}
