package dev.verbena.iser.client;

import static java.util.Objects.requireNonNull;

import java.util.BitSet;
import java.util.Collections;
import java.util.HashMap;
import java.util.Map;
import java.util.stream.LongStream;

/**
 * A set of a disk's blocks, as a sparse bitmap. Offsets are in bytes, and are multiples of 512. Not thread-safe.
 *
 * <p>The disk is divided into chunks, and only a chunk that is partly in the set has a bitmap. Beyond {@link #MAX_BITMAPS}, an
 * addition takes in its whole chunk. A removal is always exact, so removals in any order empty the set.
 */
final class BlockSet {
    static final int CHUNK = 2 << 20;

    /** About 40 MiB of heap. */
    static final int MAX_BITMAPS = 65_536;

    private static final int BLOCK = 512;
    private static final int BITS = CHUNK / BLOCK;

    /** Each chunk is in at most one of these two, by its number. */
    private final RangeSet whole = new RangeSet();

    private final Map<Long, BitSet> partial = new HashMap<>();

    /** The end of the highest addition. The rest of that chunk may lie beyond the disk. */
    private long ceiling;

    boolean isEmpty() {
        return whole.isEmpty() && partial.isEmpty();
    }

    long first() {
        long first = whole.isEmpty() ? Long.MAX_VALUE : whole.first() * CHUNK;
        if (partial.isEmpty()) {
            return first;
        }
        long chunk = Collections.min(partial.keySet());
        return Math.min(
                first, chunk * CHUNK + (long) requireNonNull(partial.get(chunk)).nextSetBit(0) * BLOCK);
    }

    long end() {
        long end = whole.isEmpty() ? 0 : whole.end() * CHUNK;
        if (!partial.isEmpty()) {
            long chunk = Collections.max(partial.keySet());
            end = Math.max(
                    end,
                    chunk * CHUNK + (long) requireNonNull(partial.get(chunk)).length() * BLOCK);
        }
        return Math.min(end, ceiling);
    }

    void add(long from, long to) {
        if (from < to) {
            ceiling = Math.max(ceiling, to);
            change(from, to, true);
        }
    }

    void remove(long from, long to) {
        if (from < to) {
            change(from, to < ceiling ? to : Math.ceilDiv(to, CHUNK) * CHUNK, false);
        }
    }

    /** Moves all of another set into this one. */
    void takeAll(BlockSet other) {
        ceiling = Math.max(ceiling, other.ceiling);
        if (!other.whole.isEmpty()) {
            whole.takeAll(other.whole);
            partial.keySet().removeIf(whole::contains);
        }
        other.partial.forEach((chunk, bits) -> {
            if (!whole.contains(chunk)) {
                BitSet own = bitmapOf(chunk);
                own.or(bits);
                settle(chunk, own, true);
            }
        });
        other.partial.clear();
    }

    private void change(long from, long to, boolean adds) {
        long firstWhole = Math.ceilDiv(from, CHUNK);
        long endWhole = to / CHUNK;
        long headEnd = Math.min(to, firstWhole * CHUNK);
        changeWithinChunk(from, headEnd, adds);
        changeWithinChunk(Math.max(headEnd, endWhole * CHUNK), to, adds);
        if (firstWhole >= endWhole) {
            return;
        }
        if (endWhole - firstWhole < partial.size()) {
            LongStream.range(firstWhole, endWhole).forEach(partial::remove);
        } else {
            partial.keySet().removeIf(chunk -> firstWhole <= chunk && chunk < endWhole);
        }
        if (adds) {
            addWhole(firstWhole, endWhole);
        } else {
            whole.remove(firstWhole, endWhole);
        }
    }

    private void changeWithinChunk(long from, long to, boolean adds) {
        if (from == to) {
            return;
        }
        long chunk = from / CHUNK;
        BitSet bits = partial.get(chunk);
        if (bits == null) {
            if (whole.contains(chunk) == adds) {
                return;
            }
            bits = bitmapOf(chunk);
            if (!adds) {
                whole.remove(chunk, chunk + 1);
                bits.set(0, BITS);
            }
        }
        int first = (int) (from % CHUNK / BLOCK);
        bits.set(first, first + (int) ((to - from) / BLOCK), adds);
        settle(chunk, bits, adds);
    }

    private BitSet bitmapOf(long chunk) {
        return partial.computeIfAbsent(chunk, _ -> new BitSet(BITS));
    }

    /** Drops a bitmap that is empty, full, or one too many. */
    private void settle(long chunk, BitSet bits, boolean hasGrown) {
        if (bits.isEmpty()) {
            partial.remove(chunk);
        } else if (hasGrown && (partial.size() > MAX_BITMAPS || bits.nextClearBit(0) == BITS)) {
            partial.remove(chunk);
            addWhole(chunk, chunk + 1);
        }
    }

    private void addWhole(long first, long end) {
        if (whole.add(first, end)) {
            partial.keySet().removeIf(whole::contains);
        }
    }
}
