package dev.verbena.nfs.directory;

import static dev.verbena.nfs.files.Statuses.failIf;
import static java.nio.charset.StandardCharsets.US_ASCII;
import static java.util.Objects.requireNonNullElse;

import dev.verbena.common.LockGuard;
import dev.verbena.common.SystemCall;
import dev.verbena.nfs.FileHandle;
import dev.verbena.nfs.FileName;
import dev.verbena.nfs.NfsException;
import dev.verbena.nfs.NfsStatus;
import dev.verbena.nfs.Node;
import dev.verbena.nfs.files.LocalVolume;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.UUID;
import java.util.function.BiFunction;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** A directory of this machine. It stores nothing for its handles, which hold inode numbers. */
public final class DirectoryVolume implements LocalVolume {
    private static final long HINT_BYTES = 48 << 20;
    private static final int ATTEMPTS = 8;
    private static final int STATFS_WORDS = 16;
    private static final int FSID_WORD = 7;
    private static final int FLAGS_WORD = 10;

    final ExportedTree tree;
    final OwnershipEmulation ownership;

    private final InodeSearch search;
    private final AdoptionWalk adoptionWalk;
    private final Path directory;
    private final Generations generations;
    private final int tag;
    private final boolean readsWithoutBlocking;

    /** Takes whether to serve a file system on which an old handle could reach a new file. */
    public DirectoryVolume(Path directory, boolean weakHandles) throws IOException {
        this(directory, weakHandles, HINT_BYTES, HandleFields.Source::bestFor);
    }

    DirectoryVolume(
            Path directory,
            boolean weakHandles,
            long hintBytes,
            BiFunction<OpenDescriptor, Stat, HandleFields.Source> choice)
            throws IOException {
        this(directory, weakHandles, hintBytes, choice, ownUid(), VolumeState.usual());
    }

    /** Takes the server's own user ID as {@code self}. */
    DirectoryVolume(
            Path directory,
            boolean weakHandles,
            long hintBytes,
            BiFunction<OpenDescriptor, Stat, HandleFields.Source> choice,
            int self,
            VolumeState state)
            throws IOException {
        this.directory = directory;
        OpenDescriptor root = OpenDescriptor.ofRoot(directory);
        try {
            Stat stat = new Stat(root);
            generations = new Generations(choice.apply(root, stat));
            tree = new ExportedTree(root, stat, hintBytes);
            if (!weakHandles) {
                requireDistinctHandles(stat);
            }
            tag = tagOf(generations.source, root, stat) ^ saltOf(state, stat);
            readsWithoutBlocking = NonBlockingReader.worksOn((int) statfs()[0], statfs()[FLAGS_WORD]);
            // This comes last, because it can change the export.
            ownership = new OwnershipEmulation(
                    self,
                    state,
                    root,
                    generations.source.generationOf(root, stat).orElse(0));
        } catch (IOException e) {
            root.close();
            throw e;
        }
        search = new InodeSearch(tree);
        adoptionWalk = new AdoptionWalk(directory, tree, ownership);
    }

    /** This is the first system call, so it checks what they all need. */
    private static int ownUid() throws IOException {
        String obstacle = SystemCall.obstacle();
        if (obstacle != null || !Files.isDirectory(Path.of("/proc/self/fd"))) {
            throw new IOException("serving a directory needs " + requireNonNullElse(obstacle, "/proc to be mounted"));
        }
        return (int) SystemCall.GETEUID.call(0);
    }

    private void requireDistinctHandles(Stat root) throws IOException {
        if (!generations.areDistinct(tree.root, root, (int) statfs()[0])) {
            throw new IOException(
                    "cannot serve " + directory + ": its file system is not known to tell a new file from a"
                            + " removed one, so a client could read or write the wrong file; serve a directory on another, such"
                            + " as ext4, XFS, Btrfs or tmpfs, or take that risk with --weak-handles"
                            + " (Volume.ofDirectoryWithWeakHandles)");
        }
    }

    /** Tells this export's handles from those of another directory. Device numbers would change at a reboot. */
    private static int tagOf(HandleFields.Source source, OpenDescriptor root, Stat stat) {
        return Long.hashCode(stat.inode ^ source.generationOf(root, stat).orElse(0));
    }

    /**
     * Tells a file system from an earlier one at this path, where a new one repeats the generations. The first that is seen
     * there gets 0, so it keeps the handles that it has always had.
     */
    private int saltOf(VolumeState state, Stat root) throws IOException {
        long[] fileSystem = statfs();
        if (!generations.repeatOnANewFileSystem(tree.root, (int) fileSystem[0])) {
            return 0;
        }
        byte[] id =
                ByteBuffer.allocate(Long.BYTES).putLong(fileSystem[FSID_WORD]).array();
        byte[] path = SystemCall.bytesOf(directory.toRealPath());
        byte[] place = ByteBuffer.allocate(path.length + Long.BYTES)
                .put(path)
                .putLong(root.inode)
                .array();
        byte[] first = state.firstValue(
                "export-" + UUID.nameUUIDFromBytes(place),
                id,
                "clients must mount afresh if this file system is replaced");
        return Arrays.equals(first, id) ? 0 : Long.hashCode(HandleFields.Source.hash(id));
    }

    @Override
    public Node root() throws IOException {
        return node(locate(tree.rootInode));
    }

    @Override
    public Node open(FileHandle handle) throws IOException {
        if (MountPoint.isNamedBy(handle)) {
            return MountPoint.open(this, handle);
        }
        HandleFields wanted = HandleFields.decode(handle);
        HandleFields.Source source = generations.source;
        // A client must not pick a generation that is easy to guess.
        // But an upgrade of the kernel can give overlayfs a better one.
        boolean superseded =
                wanted.source() == HandleFields.Source.BIRTH_TIME && source == HandleFields.Source.KERNEL_ID;
        if (superseded
                ? wanted.export() != tagOf(wanted.source(), tree.root, new Stat(tree.root))
                : wanted.source() != source || wanted.export() != tag) {
            throw new NfsException(NfsStatus.STALE);
        }
        ExportedTree.Found found = locate(wanted.inode());
        if (found.stat().links == 0
                || wanted.source().generationOf(found.file(), found.stat()).orElse(0) != wanted.generation()) {
            found.close();
            throw new NfsException(NfsStatus.STALE);
        }
        return new DirectoryNode(this, found.file(), found.stat(), handle);
    }

    /** Takes the descriptor over. */
    DirectoryNode node(ExportedTree.Found found) throws NfsException {
        try {
            long generation = generations.issue(found.file(), found.stat());
            HandleFields fields = new HandleFields(generations.source, tag, found.stat().inode, generation);
            return new DirectoryNode(this, found.file(), found.stat(), fields.encode());
        } catch (NfsException e) {
            found.close();
            throw e;
        }
    }

    ExportedTree.Found locate(long inode) throws IOException {
        InodePathCache.Location last = null;
        for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
            ExportedTree.Found found = tree.follow(inode);
            if (found != null) {
                return found;
            }
            InodePathCache.Location former;
            try (LockGuard _ = LockGuard.lock(tree.renames.asReadLock())) {
                former = tree.pathCache.get(inode);
                found = tree.follow(inode);
                if (found != null) {
                    return found;
                }
                if (former != null) {
                    tree.pathCache.forget(inode, former);
                }
            }
            last = former != null ? former : last;
            if (!tree.pathCache.isGone(inode) && (attempt >= ATTEMPTS / 2 || !search.lookNearby(inode, last))) {
                search.walkFor(inode);
                // A file that is renamed during a walk can slip past it.
                if (tree.pathCache.isGone(inode)) {
                    search.lookNearby(inode, last);
                }
            }
            failIf(tree.pathCache.isGone(inode), NfsStatus.STALE);
        }
        // Its name is there, and leads to something else each time: a file system is mounted on it.
        throw new NfsException(NfsStatus.STALE);
    }

    @Override
    public Path path() {
        return Path.of(new String(tree.root.path(), US_ASCII));
    }

    @Override
    public List<FileName> namesOf(Node node) throws IOException {
        FileHandle file = node instanceof MountPoint point ? point.directory : node.handle();
        List<FileName> path = tree.pathCache.namesTo(HandleFields.decode(file).inode());
        if (path == null) {
            throw new NfsException(NfsStatus.TRY_LATER);
        }
        return node instanceof MountPoint point
                ? Stream.concat(path.stream(), Stream.of(point.name)).toList()
                : path;
    }

    @Override
    public void useForLocalUser(Node node) {
        if (node instanceof DirectoryNode own) {
            own.forLocalUser = true;
        }
    }

    @Override
    public @Nullable Reader openReader(Node file) throws IOException {
        return readsWithoutBlocking && file instanceof DirectoryNode own ? NonBlockingReader.open(tree, own) : null;
    }

    @Override
    public Space space() throws IOException {
        long[] words = statfs();
        long block = words[9] != 0 ? words[9] : words[1];
        return new Space(words[2] * block, words[3] * block, words[4] * block, words[5], words[6]);
    }

    private long[] statfs() throws NfsException {
        long[] words = new long[STATFS_WORDS];
        Errno.check(SystemCall.FSTATFS.callWith(tree.root.number(), words));
        return words;
    }

    @Override
    public void close() {
        adoptionWalk.close();
        search.close();
        tree.close();
    }
}
