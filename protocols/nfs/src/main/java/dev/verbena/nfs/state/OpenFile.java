package dev.verbena.nfs.state;

import dev.verbena.nfs.FileHandle;
import java.util.Collection;
import java.util.NavigableMap;
import org.jspecify.annotations.Nullable;

/** What all the opens of one file add up to, so that no call has to visit each. Guarded by its {@link ClientTable}. */
final class OpenFile {
    final FileHandle handle;

    private final long number;
    private final LockTree sharedLocks = new LockTree();
    private final LockTree exclusiveLocks = new LockTree();

    int opens;

    private int readers;
    private int writers;
    private int readDeniers;
    private int writeDeniers;

    /** @param number tells it from the other files that are open */
    OpenFile(FileHandle handle, long number) {
        this.handle = handle;
        this.number = number;
    }

    Key keyOf(OpaqueOwner owner) {
        return new Key(number, owner.name());
    }

    /** Returns the entries for this file, whatever their owner. */
    <T> Collection<T> entriesIn(NavigableMap<Key, T> map) {
        return map.subMap(new Key(number, ""), new Key(number + 1, "")).values();
    }

    void onShareChanged(ShareReservation before, ShareReservation after) {
        readers += change(before.access(), after.access(), ShareReservation.READ);
        writers += change(before.access(), after.access(), ShareReservation.WRITE);
        readDeniers += change(before.deny(), after.deny(), ShareReservation.READ);
        writeDeniers += change(before.deny(), after.deny(), ShareReservation.WRITE);
    }

    private static int change(int before, int after, int bit) {
        return Integer.signum(after & bit) - Integer.signum(before & bit);
    }

    boolean conflictsWith(ShareReservation wanted) {
        return new ShareReservation(bits(readers, writers), bits(readDeniers, writeDeniers)).conflictsWith(wanted);
    }

    private static int bits(int reads, int writes) {
        return (reads > 0 ? ShareReservation.READ : 0) | (writes > 0 ? ShareReservation.WRITE : 0);
    }

    /** Returns whether an open other than one with this share denies reading. */
    boolean isReadDeniedByOthers(ShareReservation own) {
        return readDeniers > Integer.signum(own.deny() & ShareReservation.READ);
    }

    LockTree treeFor(LockRange range) {
        return range.exclusive() ? exclusiveLocks : sharedLocks;
    }

    /** Returns the lowest lock that keeps an owner from a range, or null. */
    LockManager.@Nullable Conflict conflictWith(LockRange wanted, @Nullable LockOwner asker) {
        LockManager.Conflict exclusive = exclusiveLocks.firstOverlap(wanted, asker);
        LockManager.Conflict shared = wanted.exclusive() ? sharedLocks.firstOverlap(wanted, asker) : null;
        if (exclusive == null || shared == null) {
            return exclusive == null ? shared : exclusive;
        }
        return Long.compareUnsigned(shared.range().first(), exclusive.range().first()) < 0 ? shared : exclusive;
    }

    /** A file and an owner, within one client. The keys of one file sort together. */
    record Key(long file, String owner) implements Comparable<Key> {
        @Override
        public int compareTo(Key other) {
            return file != other.file ? Long.compare(file, other.file) : owner.compareTo(other.owner);
        }
    }
}
