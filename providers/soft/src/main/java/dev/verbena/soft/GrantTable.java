package dev.verbena.soft;

import static java.util.Objects.requireNonNull;

import dev.verbena.RemoteRegion;
import java.lang.foreign.MemorySegment;
import java.util.concurrent.locks.StampedLock;
import java.util.random.RandomGenerator;
import org.jspecify.annotations.Nullable;

/**
 * The grants of a device by key. Thread-safe. They are chained through themselves, so that a look-up boxes nothing, and a look-up writes
 * nothing that other workers read.
 */
final class GrantTable {
    private static final long LINE_MASK = 63;

    /** Atomics need these bits of the real address. An allocator chooses the higher ones anew in each run of one seed. */
    private static final long WORD_MASK = Long.BYTES - 1;

    /** Smaller keys are left unused: peers put 0 and 1 in empty messages. */
    private static final int FIRST_KEY = 256;

    private final StampedLock lock = new StampedLock();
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

    void add(SoftGrant grant) {
        long stamp = lock.writeLock();
        try {
            if (++size > buckets.length) {
                grow();
            }
            link(grant);
        } finally {
            lock.unlockWrite(stamp);
        }
    }

    @Nullable
    SoftGrant find(int key) {
        long stamp = lock.tryOptimisticRead();
        SoftGrant grant = stamp == 0 ? null : search(key);
        if (lock.validate(stamp)) {
            return grant;
        }
        stamp = lock.readLock();
        try {
            return search(key);
        } finally {
            lock.unlockRead(stamp);
        }
    }

    private @Nullable SoftGrant search(int key) {
        @Nullable SoftGrant[] table = buckets;
        SoftGrant grant = table[bucketOf(key, table.length)];
        while (grant != null && grant.key != key) {
            grant = grant.next;
        }
        return grant;
    }

    private void grow() {
        @Nullable SoftGrant[] old = buckets;
        buckets = new SoftGrant[2 * old.length];
        for (SoftGrant first : old) {
            for (SoftGrant moved = first, next; moved != null; moved = next) {
                next = moved.next;
                link(moved);
            }
        }
    }

    void remove(SoftGrant grant) {
        long stamp = lock.writeLock();
        try {
            unlink(grant);
        } finally {
            lock.unlockWrite(stamp);
        }
    }

    private void unlink(SoftGrant grant) {
        int bucket = bucketOf(grant.key, buckets.length);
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
        int bucket = bucketOf(grant.key, buckets.length);
        grant.next = buckets[bucket];
        buckets[bucket] = grant;
    }

    /** Fibonacci hashing, because keys that a program chooses may differ only in their low bits, or only in their high ones. */
    static int bucketOf(int key, int buckets) {
        return (key * 0x9E37_79B9) >>> Integer.numberOfLeadingZeros(buckets - 1);
    }
}
