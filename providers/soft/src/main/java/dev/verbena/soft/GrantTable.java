package dev.verbena.soft;

import static java.util.Objects.requireNonNull;

import dev.verbena.RemoteRegion;
import java.lang.foreign.MemorySegment;
import java.util.random.RandomGenerator;
import org.jspecify.annotations.Nullable;

/** The grants of a device by key. Chained through the grants themselves, so that a look-up boxes nothing. */
final class GrantTable {
    private static final long LINE_MASK = 63;

    /** Atomics need these bits of the real address. An allocator chooses the higher ones anew in each run of one seed. */
    private static final long WORD_MASK = Long.BYTES - 1;

    /** Smaller keys are left unused: peers put 0 and 1 in empty messages. */
    private static final int FIRST_KEY = 256;

    private final RandomGenerator random;
    private @Nullable SoftGrant[] buckets = new SoftGrant[64];
    private int size;

    GrantTable(RandomGenerator random) {
        this.random = random;
    }

    /**
     * Draws a free key and an address for a range of a region. The address hides where the memory really is, keeps its
     * alignment to 8 bytes, and is some 50 more bits that a peer would have to guess.
     */
    RemoteRegion nameFor(MemorySegment region, long offset, long length) {
        int key;
        do {
            key = random.nextInt();
        } while (Integer.compareUnsigned(key, FIRST_KEY) < 0 || find(key) != null);
        long inLine = ((region.address() & WORD_MASK) + offset) & LINE_MASK;
        return new RemoteRegion((random.nextLong() >>> 2 & ~LINE_MASK) | inLine, length, key);
    }

    @Nullable
    SoftGrant find(int key) {
        SoftGrant grant = buckets[bucketOf(key)];
        while (grant != null && grant.key != key) {
            grant = grant.next;
        }
        return grant;
    }

    void add(SoftGrant grant) {
        if (++size > buckets.length) {
            @Nullable SoftGrant[] old = buckets;
            buckets = new SoftGrant[2 * old.length];
            for (SoftGrant first : old) {
                for (SoftGrant moved = first, next; moved != null; moved = next) {
                    next = moved.next;
                    link(moved);
                }
            }
        }
        link(grant);
    }

    void remove(SoftGrant grant) {
        int bucket = bucketOf(grant.key);
        SoftGrant before = requireNonNull(buckets[bucket]);
        if (before.equals(grant)) {
            buckets[bucket] = grant.next;
        } else {
            while (!grant.equals(before.next)) {
                before = requireNonNull(before.next);
            }
            before.next = grant.next;
        }
        grant.next = null;
        size--;
    }

    private void link(SoftGrant grant) {
        int bucket = bucketOf(grant.key);
        grant.next = buckets[bucket];
        buckets[bucket] = grant;
    }

    private int bucketOf(int key) {
        return key & (buckets.length - 1);
    }
}
