package dev.verbena.nfs.directory;

import dev.verbena.Verbena;
import dev.verbena.nfs.FileName;
import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Where inodes were last seen. These are only hints, which are checked at each use. Thread-safe. */
final class Places {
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

    Places(long root, long bytes) {
        this.root = root;
        files = new Recent(bytes - bytes / 3);
        directories = new Recent(bytes / 3);
    }

    synchronized void put(long inode, boolean directory, Place place) {
        goneSince.remove(inode);
        (directory ? files : directories).remove(inode);
        (directory ? directories : files).put(inode, place);
    }

    synchronized @Nullable Place get(long inode) {
        Place place = files.entries.get(inode);
        return place != null ? place : directories.entries.get(inode);
    }

    /** Returns the places that lead from the root to an inode, or null if one is unknown. */
    synchronized @Nullable List<Place> pathTo(long inode) {
        List<Place> path = new ArrayList<>();
        for (long at = inode; at != root; at = path.getLast().parent) {
            Place place = get(at);
            if (place == null || path.size() > MAX_DEPTH) {
                return null;
            }
            path.add(place);
        }
        return path.reversed();
    }

    /** Forgets a place, unless the inode has been seen elsewhere since. */
    synchronized void forget(long inode, Place place) {
        if (place.equals(get(inode))) {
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

    record Place(long parent, FileName name) {}

    private static final class Recent {
        final LinkedHashMap<Long, Place> entries = new LinkedHashMap<>(16, 0.75f, true);

        private long room;

        Recent(long room) {
            this.room = room;
        }

        void put(long inode, Place place) {
            room += cost(entries.put(inode, place)) - cost(place);
            while (room < 0) {
                room += cost(entries.pollFirstEntry().getValue());
            }
        }

        void remove(long inode) {
            room += cost(entries.remove(inode));
        }

        private static int cost(@Nullable Place place) {
            return place == null ? 0 : ENTRY_BYTES + place.name.length();
        }
    }
}
