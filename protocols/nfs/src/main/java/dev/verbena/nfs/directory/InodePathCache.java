package dev.verbena.nfs.directory;

import dev.verbena.Verbena;
import dev.verbena.nfs.FileName;
import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Where inodes were last seen. These are only hints, which are checked at each use. Thread-safe. */
final class InodePathCache {
    /** Beyond this a chain of parents is taken for a loop, and a search goes no deeper. */
    static final int MAX_DEPTH = 1024;

    private static final int ENTRY_BYTES = 160;
    private static final int MAX_GONE = 16_384;

    /** A file that left the export can come back. */
    private static final Duration GONE_FOR = Duration.ofSeconds(30);

    private final long root;

    /** Apart, so that a flood of files cannot push out the directories that lead to them. */
    private final Recent files;

    private final Recent directories;
    private final LinkedHashMap<Long, Long> goneSince = new LinkedHashMap<>();

    InodePathCache(long root, long bytes) {
        this.root = root;
        files = new Recent(bytes - bytes / 3);
        directories = new Recent(bytes / 3);
    }

    synchronized void put(long inode, boolean directory, long parent, FileName name) {
        goneSince.remove(inode);
        (directory ? files : directories).remove(inode);
        (directory ? directories : files).put(inode, new Location(parent, name));
    }

    synchronized @Nullable Location get(long inode) {
        Location location = files.entries.get(inode);
        return location != null ? location : directories.entries.get(inode);
    }

    /** Returns the names that lead from the root to an inode, or null if one is unknown. */
    synchronized @Nullable List<FileName> namesTo(long inode) {
        List<FileName> names = new ArrayList<>();
        for (long at = inode; at != root; ) {
            Location location = get(at);
            if (location == null || names.size() > MAX_DEPTH) {
                return null;
            }
            names.add(location.name);
            at = location.parent;
        }
        return names.reversed();
    }

    /** Forgets a place, unless the inode has been seen elsewhere since. */
    synchronized void forget(long inode, Location location) {
        if (location.equals(get(inode))) {
            files.remove(inode);
            directories.remove(inode);
        }
    }

    /** Notes that an inode is not in the export, unless it has been seen since it was forgotten. */
    synchronized void markGone(long inode) {
        if (get(inode) == null) {
            goneSince.putLast(inode, Verbena.nanoTime());
            if (goneSince.size() > MAX_GONE) {
                goneSince.pollFirstEntry();
            }
        }
    }

    synchronized boolean isGone(long inode) {
        Long since = goneSince.get(inode);
        return since != null && Verbena.nanoTime() - since < GONE_FOR.toNanos();
    }

    /** Returns the directories that were used last, the latest first. */
    synchronized List<Long> recentDirectories(int count) {
        return directories.entries.sequencedKeySet().reversed().stream()
                .limit(count)
                .toList();
    }

    record Location(long parent, FileName name) {}

    private static final class Recent {
        final LinkedHashMap<Long, Location> entries = new LinkedHashMap<>(16, 0.75f, true);

        private long room;

        Recent(long room) {
            this.room = room;
        }

        void put(long inode, Location location) {
            room += cost(entries.put(inode, location)) - cost(location);
            while (room < 0) {
                room += cost(entries.pollFirstEntry().getValue());
            }
        }

        void remove(long inode) {
            room += cost(entries.remove(inode));
        }

        private static int cost(@Nullable Location location) {
            return location == null ? 0 : ENTRY_BYTES + location.name.length();
        }
    }
}
