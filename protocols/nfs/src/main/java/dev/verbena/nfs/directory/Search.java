package dev.verbena.nfs.directory;

import dev.verbena.common.Threads;
import dev.verbena.nfs.FileType;
import dev.verbena.nfs.NfsException;
import dev.verbena.nfs.NfsStatus;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.LinkedHashSet;
import java.util.Map;
import java.util.SequencedSet;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import org.jspecify.annotations.Nullable;

/**
 * Finds the inodes for which there is no hint, as after a restart or a move behind the server's back. It looks in the
 * directories that were used last, and then one thread walks the whole tree for all who wait. Thread-safe.
 */
final class Search implements AutoCloseable {
    private static final int RECENT_DIRECTORIES = 16;

    /** The entries that follow one are the likeliest to be asked for next. */
    private static final int NEIGHBOURS = 4096;

    private static final int MAX_WANTED = 4096;
    private static final Duration PATIENCE = Duration.ofSeconds(2);
    private static final long WALKER_STACK = 16 << 20;

    private final Tree tree;
    private final Map<Long, CompletableFuture<Boolean>> wanted = new ConcurrentHashMap<>();
    private @Nullable Thread walker;
    private volatile boolean closed;

    Search(Tree tree) {
        this.tree = tree;
    }

    /** Returns whether the inode, which has no hint, has one now. */
    boolean lookNearby(long inode, Places.@Nullable Place former) throws IOException {
        SequencedSet<Long> candidates = new LinkedHashSet<>(tree.places.recentDirectories(RECENT_DIRECTORIES));
        candidates.add(tree.rootInode);
        if (former != null) {
            candidates.addFirst(former.parent());
        }
        for (long directory : candidates) {
            try {
                Tree.Found found = tree.follow(directory);
                if (found != null && scan(found, inode)) {
                    return true;
                }
            } catch (NfsException e) {
                requireSkippable(e);
            }
        }
        return false;
    }

    private boolean scan(Tree.Found directory, long inode) throws IOException {
        int[] seen = {0};
        try (Descriptor file = directory.file();
                Descriptor listing =
                        directory.stat().type() == FileType.DIRECTORY ? file.reopen(Descriptor.READ_ONLY) : null) {
            Places.Place[] place = new Places.Place[1];
            if (listing != null) {
                listing.list(0, (name, entry, _, mayBeDirectory) -> {
                    if (entry == inode) {
                        place[0] = new Places.Place(directory.stat().inode(), name);
                    } else if (place[0] != null && !mayBeDirectory) {
                        tree.places.put(
                                entry, false, new Places.Place(directory.stat().inode(), name));
                    }
                    return place[0] == null || seen[0]++ < NEIGHBOURS;
                });
            }
            if (place[0] != null) {
                tree.places.put(inode, false, place[0]);
            }
            return place[0] != null;
        }
    }

    private static void requireSkippable(NfsException e) throws NfsException {
        if (!Tree.isMissing(e) && e.status() != NfsStatus.ACCESS_DENIED) {
            throw e;
        }
    }

    /** Waits until the inode has a hint or counts as gone. A longer walk goes on, and the caller is told to come back. */
    void walkFor(long inode) throws IOException {
        try {
            if (wanted.size() >= MAX_WANTED || !want(inode).get(PATIENCE.toNanos(), TimeUnit.NANOSECONDS)) {
                throw new NfsException(NfsStatus.TRY_LATER);
            }
        } catch (TimeoutException e) {
            throw new NfsException(NfsStatus.TRY_LATER);
        } catch (InterruptedException e) {
            throw Threads.interrupted();
        } catch (ExecutionException e) {
            throw e.getCause() instanceof NfsException known
                    ? new NfsException(known.status())
                    : new IOException(e.getCause());
        }
    }

    private synchronized CompletableFuture<Boolean> want(long inode) {
        CompletableFuture<Boolean> settled = wanted.computeIfAbsent(inode, _ -> new CompletableFuture<>());
        if (walker == null) {
            walker = Thread.ofPlatform()
                    .name("verbena-nfs-search")
                    .daemon()
                    .stackSize(WALKER_STACK)
                    .start(this::walkWhileWanted);
        }
        return settled;
    }

    private synchronized Map<Long, CompletableFuture<Boolean>> nextBatch() {
        Map<Long, CompletableFuture<Boolean>> batch = Map.copyOf(wanted);
        if (batch.isEmpty()) {
            walker = null;
        }
        return batch;
    }

    /** Only an inode that was wanted from the start of a walk can be declared gone by it. */
    private void walkWhileWanted() {
        for (Map<Long, CompletableFuture<Boolean>> batch = nextBatch(); !batch.isEmpty(); batch = nextBatch()) {
            walkFor(batch);
        }
    }

    private void walkFor(Map<Long, CompletableFuture<Boolean>> batch) {
        long moves = tree.directoryMoves.get();
        try {
            walk(tree.root, tree.rootInode, new ArrayDeque<>());
            long stamp = tree.renames.readLock();
            boolean thorough = !closed && moves == tree.directoryMoves.get();
            tree.renames.unlockRead(stamp);
            batch.forEach((inode, settled) -> {
                if (wanted.remove(inode, settled)) {
                    if (thorough) {
                        tree.places.markGone(inode);
                    }
                    settled.complete(thorough);
                }
            });
        } catch (IOException | RuntimeException e) {
            batch.forEach(wanted::remove);
            batch.values().forEach(settled -> settled.completeExceptionally(e));
        }
    }

    /** Returns whether to go on. */
    private boolean walk(Descriptor directory, long inode, ArrayDeque<Step> path) throws IOException {
        try (Descriptor listing = directory.reopen(Descriptor.READ_ONLY)) {
            return listing.list(0, (name, entry, _, mayBeDirectory) -> {
                Step step = new Step(entry, new Places.Place(inode, name));
                CompletableFuture<Boolean> settled = wanted.remove(entry);
                if (settled != null) {
                    path.forEach(above -> tree.places.put(above.inode, true, above.place));
                    tree.places.put(entry, mayBeDirectory, step.place);
                    settled.complete(true);
                }
                return !closed
                        && !wanted.isEmpty()
                        && (!mayBeDirectory || path.size() >= Places.MAX_DEPTH || descend(directory, step, path));
            });
        } catch (NfsException e) {
            requireSkippable(e);
            return true;
        }
    }

    private boolean descend(Descriptor parent, Step step, ArrayDeque<Step> path) throws IOException {
        path.addLast(step);
        try (Descriptor child = parent.entry(step.place.name())) {
            Stat stat = Stat.ofEntry(child);
            return stat.type() != FileType.DIRECTORY || tree.isBoundary(stat) || walk(child, step.inode, path);
        } catch (NfsException e) {
            requireSkippable(e);
            return true;
        } finally {
            path.removeLast();
        }
    }

    @Override
    public void close() {
        Thread running;
        synchronized (this) {
            closed = true;
            running = walker;
        }
        if (running != null) {
            Threads.awaitEnd(running);
        }
    }

    private record Step(long inode, Places.Place place) {}
}
