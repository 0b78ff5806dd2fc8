package dev.verbena.nfs.directory;

import static dev.verbena.nfs.files.Statuses.failIf;

import dev.verbena.common.Threads;
import dev.verbena.common.Timeouts;
import dev.verbena.nfs.FileName;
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
import org.jspecify.annotations.Nullable;

/**
 * Finds the inodes for which there is no hint, as after a restart or a move behind the server's back. It looks in the
 * directories that were used last, and then one thread walks the whole tree for all who wait. Thread-safe.
 */
final class InodeSearch implements AutoCloseable {
    private static final int RECENT_DIRECTORIES = 16;

    /** The entries that follow one are the likeliest to be asked for next. */
    private static final int NEIGHBOURS = 4096;

    private static final int MAX_WANTED = 4096;
    private static final Duration PATIENCE = Duration.ofSeconds(2);
    private static final long WALKER_STACK = 16 << 20;

    private final ExportedTree tree;
    private final Map<Long, CompletableFuture<Boolean>> wanted = new ConcurrentHashMap<>();
    private @Nullable Thread walker;
    private volatile boolean closed;

    InodeSearch(ExportedTree tree) {
        this.tree = tree;
    }

    /** Returns whether the inode, which has no hint, has one now. */
    boolean lookNearby(long inode, InodePathCache.@Nullable Location former) throws IOException {
        SequencedSet<Long> candidates = new LinkedHashSet<>(tree.pathCache.recentDirectories(RECENT_DIRECTORIES));
        candidates.add(tree.rootInode);
        if (former != null) {
            candidates.addFirst(former.parent());
        }
        for (long directory : candidates) {
            try (ExportedTree.Found found = tree.follow(directory)) {
                if (found != null && found.stat().type == FileType.DIRECTORY && scan(found, inode)) {
                    return true;
                }
            } catch (NfsException e) {
                requireSkippable(e);
            }
        }
        return false;
    }

    private boolean scan(ExportedTree.Found directory, long inode) throws IOException {
        long parent = directory.stat().inode;
        FileName[] found = new FileName[1];
        int[] seen = {0};
        try (OpenDescriptor listing = directory.file().reopen(OpenDescriptor.READ_ONLY)) {
            listing.list(0, (name, entry, _, mayBeDirectory) -> {
                if (entry == inode) {
                    found[0] = name;
                } else if (found[0] != null && !mayBeDirectory) {
                    tree.pathCache.put(entry, false, parent, name);
                }
                return found[0] == null || seen[0]++ < NEIGHBOURS;
            });
        }
        if (found[0] != null) {
            tree.pathCache.put(inode, false, parent, found[0]);
        }
        return found[0] != null;
    }

    private static void requireSkippable(NfsException e) throws NfsException {
        if (!ExportedTree.isMissing(e) && e.status() != NfsStatus.ACCESS_DENIED) {
            throw e;
        }
    }

    /** Waits until the inode has a hint or counts as gone. A longer walk goes on, and the caller is told to come back. */
    void walkFor(long inode) throws IOException {
        failIf(wanted.size() >= MAX_WANTED, NfsStatus.TRY_LATER);
        CompletableFuture<Boolean> settled = want(inode);
        boolean inTime = Timeouts.awaitUninterruptibly(PATIENCE, Timeouts.forEndOf(settled));
        failIf(!inTime || !Threads.await(settled), NfsStatus.TRY_LATER);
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

    private void walkWhileWanted() {
        for (Map<Long, CompletableFuture<Boolean>> batch = nextBatch(); !batch.isEmpty(); batch = nextBatch()) {
            walkFor(batch);
        }
    }

    private synchronized Map<Long, CompletableFuture<Boolean>> nextBatch() {
        Map<Long, CompletableFuture<Boolean>> batch = Map.copyOf(wanted);
        if (batch.isEmpty()) {
            walker = null;
        }
        return batch;
    }

    /** Only an inode that was wanted from the start of a walk can be declared gone by it. */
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
                        tree.pathCache.markGone(inode);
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
    private boolean walk(OpenDescriptor directory, long inode, ArrayDeque<Step> path) throws IOException {
        try (OpenDescriptor listing = directory.reopen(OpenDescriptor.READ_ONLY)) {
            return listing.list(0, (name, entry, _, mayBeDirectory) -> {
                Step step = new Step(entry, inode, name);
                CompletableFuture<Boolean> settled = wanted.remove(entry);
                if (settled != null) {
                    path.forEach(above -> tree.pathCache.put(above.inode, true, above.parent, above.name));
                    tree.pathCache.put(entry, mayBeDirectory, inode, name);
                    settled.complete(true);
                }
                return !closed
                        && !wanted.isEmpty()
                        && (!mayBeDirectory
                                || path.size() >= InodePathCache.MAX_DEPTH
                                || descend(directory, step, path));
            });
        } catch (NfsException e) {
            requireSkippable(e);
            return true;
        }
    }

    private boolean descend(OpenDescriptor parent, Step step, ArrayDeque<Step> path) throws IOException {
        path.addLast(step);
        try (OpenDescriptor child = parent.entry(step.name)) {
            Stat stat = Stat.ofEntry(child);
            return stat.type != FileType.DIRECTORY || tree.isBoundary(stat) || walk(child, step.inode, path);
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

    private record Step(long inode, long parent, FileName name) {}
}
