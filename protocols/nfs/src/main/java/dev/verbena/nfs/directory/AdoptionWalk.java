package dev.verbena.nfs.directory;

import dev.verbena.common.Failures;
import dev.verbena.common.Log;
import dev.verbena.common.SystemCall;
import dev.verbena.common.Threads;
import dev.verbena.nfs.FileName;
import dev.verbena.nfs.FileType;
import dev.verbena.nfs.NfsException;
import dev.verbena.nfs.NfsStatus;
import java.io.IOException;
import java.nio.file.Path;
import org.jspecify.annotations.Nullable;

/**
 * Signs the older owner notes of a whole export, on a thread of its own, so that a later change on the disk loses no owner.
 * A walk that is cut short leaves no mark in the {@link AdoptionRecord}, and so the next start repeats it.
 *
 * <p>It follows no link and enters no mount. It holds two descriptors and one buffer for each directory above the current file.
 */
final class AdoptionWalk implements AutoCloseable {
    private static final long WALKER_STACK = 16 << 20;

    private final Path directory;
    private final ExportedTree tree;
    private final OwnershipEmulation ownership;
    private final @Nullable Thread walker;
    private volatile boolean closed;

    /** Only the walker uses it. */
    private boolean hasSigned;

    /** Starts the walk, unless the export needs none. */
    AdoptionWalk(Path directory, ExportedTree tree, OwnershipEmulation ownership) {
        this.directory = directory;
        this.tree = tree;
        this.ownership = ownership;
        AdoptionRecord record = ownership.adoption;
        walker = record == null || record.isWalked()
                ? null
                : Thread.ofPlatform()
                        .name("verbena-nfs-adoption")
                        .daemon()
                        .stackSize(WALKER_STACK)
                        .start(() -> run(record));
    }

    private void run(AdoptionRecord record) {
        long moves = tree.directoryMoves.get();
        try {
            // A directory that is moved during the walk can slip past it.
            if (visit(tree.root, new Stat(tree.root), 0) && moves == tree.directoryMoves.get()) {
                if (hasSigned) {
                    sync();
                    Log.info("adopted the older owner notes of " + directory);
                }
                record.markWalked();
            }
        } catch (IOException e) {
            if (!(e instanceof NfsException known && known.status() == NfsStatus.READ_ONLY)) {
                Log.warn("cannot sign the older owner notes of " + directory + " (" + Failures.describe(e)
                        + "), so a file that changes may lose its owner; the next start tries again");
            }
        }
    }

    /** The mark must not outlast the notes in a crash. */
    private void sync() throws NfsException {
        try (OpenDescriptor root = tree.root.reopen(OpenDescriptor.READ_ONLY)) {
            Errno.check(SystemCall.SYNCFS.call(root.number()));
        }
    }

    /** Returns whether to go on. */
    private boolean visit(OpenDescriptor file, Stat stat, int depth) throws IOException {
        try {
            hasSigned |= ownership.adopt(file, stat);
            if (stat.type != FileType.DIRECTORY || depth > InodePathCache.MAX_DEPTH) {
                return true;
            }
            try (OpenDescriptor listing = file.reopen(OpenDescriptor.READ_ONLY)) {
                return listing.list(0, (name, _, _, _) -> !closed && visitEntry(file, name, depth + 1));
            }
        } catch (NfsException e) {
            requireSkippable(e);
            return true;
        }
    }

    private boolean visitEntry(OpenDescriptor parent, FileName name, int depth) throws IOException {
        try (OpenDescriptor entry = parent.entry(name)) {
            Stat stat = Stat.ofEntry(entry);
            return tree.isBoundary(stat) || visit(entry, stat, depth);
        } catch (NfsException e) {
            requireSkippable(e);
            return true;
        }
    }

    /** Another walk would do no better with a file that is gone, out of reach or immutable. */
    private static void requireSkippable(NfsException e) throws NfsException {
        if (!ExportedTree.isMissing(e) && e.status() != NfsStatus.ACCESS_DENIED && e.status() != NfsStatus.NOT_OWNER) {
            throw e;
        }
    }

    @Override
    public void close() {
        closed = true;
        if (walker != null) {
            Threads.awaitEnd(walker);
        }
    }
}
