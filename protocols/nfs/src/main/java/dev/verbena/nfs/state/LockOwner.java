package dev.verbena.nfs.state;

import static java.util.Objects.requireNonNull;

import dev.verbena.nfs.NfsServerStatus;
import dev.verbena.nfs.state.LockTree.Lock;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.TreeMap;
import java.util.stream.Stream;

/**
 * The locks of one lock-owner on one file, which split and merge as POSIX's do. It has a stateid for each open through which it has locked, but
 * its locks count as one set (9.5), so no two of them overlap. Guarded by its {@link ClientTable}.
 */
final class LockOwner {
    /** Roughly what a lock costs on the heap, with the entries that lead to it. */
    static final int BYTES_EACH = 208;

    int lockSets;

    private final NavigableMap<Long, Lock> byFirst = new TreeMap<>(Long::compareUnsigned);

    long bytes() {
        return (long) byFirst.size() * BYTES_EACH;
    }

    Stream<NfsServerStatus.Lock> describe() {
        if (byFirst.isEmpty()) {
            return Stream.empty();
        }
        // One copy for all the locks, since a name may be long.
        String owner = HexFormat.of()
                .formatHex(byFirst.firstEntry().getValue().set.owner.toBytes());
        return byFirst.values().stream()
                .map(lock -> new NfsServerStatus.Lock(
                        lock.set.file.handle, owner, lock.range.first(), lock.range.last(), lock.range.exclusive()));
    }

    /** Returns whether unlocking a range would cut a lock in two. */
    boolean isSplitBy(LockRange range) {
        Map.Entry<Long, Lock> before = byFirst.lowerEntry(range.first());
        return before != null && Long.compareUnsigned(before.getValue().range.last(), range.last()) > 0;
    }

    void unlock(LockRange range) {
        Map.Entry<Long, Lock> before = byFirst.lowerEntry(range.first());
        boolean reaches =
                before != null && Long.compareUnsigned(before.getValue().range.last(), range.first()) >= 0;
        long from = reaches ? requireNonNull(before).getKey() : range.first();
        for (Lock lock :
                List.copyOf(byFirst.subMap(from, true, range.last(), true).values())) {
            LockRange held = remove(lock.range.first());
            if (Long.compareUnsigned(held.first(), range.first()) < 0) {
                add(new LockRange(held.first(), range.first() - 1, held.exclusive()), lock.set);
            }
            if (Long.compareUnsigned(held.last(), range.last()) > 0) {
                add(new LockRange(range.last() + 1, held.last(), held.exclusive()), lock.set);
            }
        }
    }

    /** Only locks of the same stateid merge, since each goes with its own open. */
    void lock(LockRange range, StateEntry.LockState set) {
        unlock(range);
        Lock lock = new Lock(range, set);
        Map.Entry<Long, Lock> before = byFirst.lowerEntry(range.first());
        long first = before != null && joins(before.getValue(), lock)
                ? remove(before.getKey()).first()
                : range.first();
        Map.Entry<Long, Lock> after = byFirst.higherEntry(range.first());
        long last = after != null && joins(lock, after.getValue())
                ? remove(after.getKey()).last()
                : range.last();
        add(new LockRange(first, last, range.exclusive()), set);
    }

    private void add(LockRange range, StateEntry.LockState set) {
        Lock lock = new Lock(range, set);
        byFirst.put(range.first(), lock);
        set.firstBytes.add(range.first());
        set.file.treeFor(range).add(lock);
    }

    /** Removes the lock that begins at a byte, and returns its range. */
    LockRange remove(long first) {
        Lock lock = requireNonNull(byFirst.remove(first));
        lock.set.firstBytes.remove(first);
        lock.set.file.treeFor(lock.range).remove(lock);
        return lock.range;
    }

    private static boolean joins(Lock lower, Lock higher) {
        return lower.set.equals(higher.set)
                && lower.range.last() + 1 == higher.range.first()
                && lower.range.exclusive() == higher.range.exclusive();
    }
}
