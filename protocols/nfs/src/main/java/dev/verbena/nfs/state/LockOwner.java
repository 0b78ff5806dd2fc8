package dev.verbena.nfs.state;

import java.util.LinkedHashSet;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Set;
import java.util.TreeMap;

/**
 * One lock-owner on one file. It has a stateid for each open through which it has locked, but its locks count as one set (9.5), so no two of
 * them overlap. Guarded by its {@link ClientTable}.
 */
final class LockOwner {
    /** Which stateid has each lock, by the lock's first byte. */
    final NavigableMap<Long, StateEntry.LockState> setsByFirst = new TreeMap<>(Long::compareUnsigned);

    int lockSets;

    /** Returns the sets that may have a lock within a range. */
    Set<StateEntry.LockState> setsNear(LockRange range) {
        Long before = setsByFirst.floorKey(range.first());
        return new LinkedHashSet<>(setsByFirst
                .subMap(before == null ? range.first() : before, true, range.last(), true)
                .values());
    }

    /** Returns whether unlocking a range would cut a lock in two. */
    boolean isSplitBy(LockRange range) {
        Map.Entry<Long, StateEntry.LockState> before = setsByFirst.floorEntry(range.first());
        return before != null && before.getValue().ranges.isSplitBy(range);
    }
}
