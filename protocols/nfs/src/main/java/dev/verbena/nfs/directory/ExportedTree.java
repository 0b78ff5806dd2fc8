package dev.verbena.nfs.directory;

import dev.verbena.nfs.FileName;
import dev.verbena.nfs.FileType;
import dev.verbena.nfs.NfsException;
import dev.verbena.nfs.NfsStatus;
import java.util.List;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.StampedLock;
import org.jspecify.annotations.Nullable;

/** The exported directory, and the ways into it. Thread-safe. */
final class ExportedTree implements AutoCloseable {
    final OpenDescriptor root;
    final long rootInode;
    final InodePathCache pathCache;

    /** Held for writing while a rename and its hint are out of step. */
    final StampedLock renames = new StampedLock();

    /** Counts the renames of directories, each of which can hide files from a search. */
    final AtomicLong directoryMoves = new AtomicLong();

    private final long device;

    ExportedTree(OpenDescriptor root, Stat stat, long hintBytes) {
        this.root = root;
        rootInode = stat.inode;
        device = stat.device;
        pathCache = new InodePathCache(rootInode, hintBytes);
    }

    boolean isOnOwnDevice(Stat stat) {
        return stat.device == device;
    }

    /** Another file system, or a subvolume, has inode numbers of its own. */
    boolean isForeign(Stat stat) {
        boolean elsewhere = !isOnOwnDevice(stat);
        return (stat.isMountPoint && (elsewhere || stat.inode != rootInode))
                || (elsewhere && stat.type == FileType.DIRECTORY);
    }

    /** Returns whether an entry leads out of the export's own file system, or back to its root. */
    boolean isBoundary(Stat entry) {
        return entry.isMountPoint || isForeign(entry);
    }

    /** Opens an inode by its hints. Returns null if they are missing or wrong. */
    @Nullable
    Found follow(long inode) throws NfsException {
        List<FileName> path = pathCache.namesTo(inode);
        if (path == null) {
            return null;
        }
        OpenDescriptor file = path.isEmpty() ? root.duplicate() : root;
        try {
            for (FileName name : path) {
                OpenDescriptor parent = file;
                file = parent.entry(name);
                release(parent);
            }
            Stat stat = Stat.ofEntry(file);
            if (stat.inode == inode && !isForeign(stat)) {
                return new Found(file, stat);
            }
            release(file);
            return null;
        } catch (NfsException e) {
            release(file);
            if (isMissing(e)) {
                return null;
            }
            throw e;
        }
    }

    static boolean isMissing(NfsException e) {
        return e.status() == NfsStatus.NO_SUCH_FILE || e.status() == NfsStatus.NOT_DIRECTORY;
    }

    private void release(OpenDescriptor file) {
        if (!file.equals(root)) {
            file.close();
        }
    }

    @Override
    public void close() {
        root.close();
    }

    record Found(OpenDescriptor file, Stat stat) implements AutoCloseable {
        @Override
        public void close() {
            file.close();
        }
    }
}
