package dev.verbena.nfs.directory;

import dev.verbena.common.SystemCall;
import dev.verbena.nfs.AclType;
import dev.verbena.nfs.FileAttributes;
import dev.verbena.nfs.FileHandle;
import dev.verbena.nfs.FileName;
import dev.verbena.nfs.NfsException;
import dev.verbena.nfs.NfsStatus;
import dev.verbena.nfs.Node;
import dev.verbena.nfs.files.Export;
import dev.verbena.nfs.files.LocalVolume;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.List;
import java.util.Set;
import java.util.concurrent.locks.StampedLock;
import org.jspecify.annotations.Nullable;

/**
 * Reads one regular file as far as the kernel has it in memory, and never waits for the disk. Thread-safe.
 *
 * <p>Each read also checks what opening the file's handle would. Its path must still lead to its inode, whose number the open
 * descriptor keeps from any other file. The noted owner and the ACL may be on the disk, so they are read once, and hold for as
 * long as the file's time of change stays the same.
 */
final class NonBlockingReader implements LocalVolume.Reader {
    /** The types of {@code statfs} that keep an open file's attributes in memory. */
    private static final Set<Integer> LOCAL =
            Set.of(Generations.EXT4, Generations.XFS, Generations.BTRFS, Generations.F2FS);

    private static final int NOATIME_OR_RELATIME = 0x400 | 0x1000;
    private static final int RWF_NOWAIT = 8;

    private final ExportedTree tree;
    private final FileHandle handle;
    private final FileAttributes known;
    private final byte[] acl;
    private final byte[] path;
    private final OpenDescriptor contents;
    private final StampedLock closing = new StampedLock();
    private volatile boolean isOutdated;

    private NonBlockingReader(ExportedTree tree, DirectoryNode node, FileAttributes known, byte[] path)
            throws IOException {
        this.tree = tree;
        this.known = known;
        this.path = path;
        handle = node.handle();
        acl = node.acl(AclType.ACCESS);
        contents = node.file.reopen(OpenDescriptor.READ_ONLY);
    }

    /** Under {@code strictatime}, every read waits for the journal. */
    static boolean worksOn(int fileSystem, long mountFlags) {
        return LOCAL.contains(fileSystem) && (mountFlags & NOATIME_OR_RELATIME) != 0;
    }

    /** Returns null for a file whose next change might leave its time of change as it is. */
    static @Nullable NonBlockingReader open(ExportedTree tree, DirectoryNode node) throws IOException {
        Instant now = Instant.now();
        FileAttributes file = node.attributes();
        List<FileName> names = tree.pathCache.namesTo(file.fileId());
        // Times without a fraction may come from a file system that keeps none.
        boolean isWholeSeconds = file.changed().equals(file.changed().truncatedTo(ChronoUnit.SECONDS));
        Duration tick = isWholeSeconds ? Duration.ofSeconds(2) : Generations.TICK;
        // While the time of modification lies ahead, every read sets the time of access.
        return names != null
                        && file.changed().isBefore(now.minus(tick))
                        && file.modified().isBefore(now)
                ? new NonBlockingReader(tree, node, file, Export.pathOf(names))
                : null;
    }

    @Override
    public Instant changed() {
        return known.changed();
    }

    @Override
    public @Nullable Node read(long offset, MemorySegment target) {
        long stamp = offset < 0 || isOutdated ? 0 : closing.tryReadLock();
        if (stamp == 0) {
            return null;
        }
        try {
            // This comes first, because reading a file that has changed sets its time of access, which can wait for the
            // journal.
            FileAttributes file = attributesIfUnchanged();
            if (file == null) {
                return null;
            }
            long[] vector = {target.address(), target.byteSize()};
            long count = SystemCall.PREADV2.callWith(contents.number(), vector, 1, offset, 0, RWF_NOWAIT);
            return count == Math.clamp(file.size() - offset, 0, target.byteSize())
                    ? new Snapshot(file, target.asSlice(0, count))
                    : null;
        } finally {
            closing.unlockRead(stamp);
        }
    }

    private @Nullable FileAttributes attributesIfUnchanged() {
        try (OpenDescriptor found = tree.root.cachedEntry(path)) {
            Stat stat = new Stat(found);
            FileAttributes file =
                    stat.toAttributes().owner(known.uid(), known.gid()).build();
            if (tree.isOnOwnDevice(stat)
                    && file.fileId() == known.fileId()
                    && file.changed().equals(known.changed())) {
                return file;
            }
        } catch (NfsException movedOrNotCached) {
            // A disk thread will find out which.
        }
        isOutdated = true;
        return null;
    }

    /** Keeps the lock for good, so that no read can reach a descriptor that has been reused. */
    @Override
    public void close() {
        closing.writeLock();
        contents.close();
    }

    /** The file as one read found it. */
    private final class Snapshot implements Node {
        private final FileAttributes file;
        private final MemorySegment data;

        Snapshot(FileAttributes file, MemorySegment data) {
            this.file = file;
            this.data = data;
        }

        @Override
        public FileHandle handle() {
            return handle;
        }

        @Override
        public FileAttributes attributes() {
            return file;
        }

        @Override
        public byte[] acl(AclType type) {
            return type == AclType.ACCESS ? acl : new byte[0];
        }

        @Override
        public long read(long offset, MemorySegment target) {
            if (target.address() != data.address()) {
                throw new IllegalArgumentException("the data was read to another place");
            }
            return Math.min(data.byteSize(), target.byteSize());
        }

        @Override
        public Node lookUp(FileName name) throws NfsException {
            throw new NfsException(NfsStatus.NOT_DIRECTORY);
        }

        @Override
        public Node parent() throws NfsException {
            throw new NfsException(NfsStatus.NOT_DIRECTORY);
        }

        @Override
        public boolean list(long after, Visitor visitor) throws NfsException {
            throw new NfsException(NfsStatus.NOT_DIRECTORY);
        }
    }
}
