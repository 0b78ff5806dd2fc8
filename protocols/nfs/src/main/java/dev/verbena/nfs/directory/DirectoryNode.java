package dev.verbena.nfs.directory;

import static dev.verbena.nfs.files.Statuses.failIf;

import dev.verbena.common.Linux;
import dev.verbena.common.LockGuard;
import dev.verbena.common.PosixAcl;
import dev.verbena.common.SystemCall;
import dev.verbena.nfs.AclType;
import dev.verbena.nfs.AttributeChanges;
import dev.verbena.nfs.FileAttributes;
import dev.verbena.nfs.FileHandle;
import dev.verbena.nfs.FileName;
import dev.verbena.nfs.FileType;
import dev.verbena.nfs.NewFile;
import dev.verbena.nfs.NfsException;
import dev.verbena.nfs.NfsStatus;
import dev.verbena.nfs.Node;
import dev.verbena.nfs.files.Export;
import dev.verbena.nfs.files.Statuses;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.Optional;

/** A file of a {@link DirectoryVolume}. */
final class DirectoryNode extends FileData {
    private static final int AT_REMOVEDIR = 0x200;
    private static final int AT_SYMLINK_FOLLOW = 0x400;
    private static final int MAX_MAJOR = 0xFFF;
    private static final int MAX_MINOR = 0xF_FFFF;
    private static final int SET_GID = 02000;
    private static final int PERMISSION_BITS = 0777;

    private final ExportedTree tree;
    private final Stat whenOpened;
    private final long inode;
    private final FileHandle handle;

    /** Whether it is used on behalf of another user of this machine. */
    boolean forLocalUser;

    DirectoryNode(DirectoryVolume volume, OpenDescriptor file, Stat stat, FileHandle handle) {
        super(volume, file, stat.type);
        this.handle = handle;
        tree = volume.tree;
        whenOpened = stat;
        inode = stat.inode;
        volume.ownership.adoptBeforeChanges(file, stat);
    }

    @Override
    public FileHandle handle() {
        return handle;
    }

    @Override
    public FileAttributes attributes() throws IOException {
        if (type == FileType.REGULAR || type == FileType.DIRECTORY) {
            return volume.ownership.attributesOf(file, file, forLocalUser);
        }
        InodePathCache.Location location = tree.pathCache.get(inode);
        try (ExportedTree.Found directory = location == null ? null : tree.follow(location.parent())) {
            return volume.ownership.attributesOf(file, directory == null ? file : directory.file(), forLocalUser);
        }
    }

    @Override
    public byte[] acl(AclType which) throws IOException {
        return volume.ownership.aclOf(file, which);
    }

    @Override
    public void setAcl(AclType which, byte[] acl) throws IOException {
        refuseIfOwnerIsBorrowed();
        volume.ownership.setAcl(file, which, acl);
    }

    /** A pipe or socket shows the owner of its directory, which a local user could choose by moving it. */
    private void refuseIfOwnerIsBorrowed() throws NfsException {
        boolean special = type != FileType.REGULAR && type != FileType.DIRECTORY && type != FileType.SYMBOLIC_LINK;
        failIf(forLocalUser && special && volume.ownership.isOwn(new Stat(file)), NfsStatus.NOT_OWNER);
    }

    @Override
    public Node lookUp(FileName name) throws IOException {
        try (LockGuard _ = LockGuard.lock(tree.renames.asReadLock())) {
            OpenDescriptor entry = file.entry(name);
            try {
                Stat stat = Stat.ofEntry(entry);
                if (tree.isBoundary(stat)) {
                    entry.close();
                    return new MountPoint(volume, handle, name, stat);
                }
                tree.pathCache.put(stat.inode, stat.type == FileType.DIRECTORY, inode, name);
                DirectoryNode found = volume.node(new ExportedTree.Found(entry, stat));
                found.forLocalUser = forLocalUser;
                return found;
            } catch (NfsException e) {
                entry.close();
                throw e;
            }
        }
    }

    /** Never by "..", which leads outside if this directory was just moved there. */
    @Override
    public Node parent() throws IOException {
        if (inode == tree.rootInode) {
            return volume.root();
        }
        volume.locate(inode).close();
        InodePathCache.Location location = tree.pathCache.get(inode);
        if (location == null) {
            throw new NfsException(NfsStatus.TRY_LATER);
        }
        return volume.node(volume.locate(location.parent()));
    }

    @Override
    public boolean list(long after, Visitor visitor) throws IOException {
        try (OpenDescriptor listing = open(FileType.DIRECTORY, OpenDescriptor.READ_ONLY)) {
            return listing.list(after, (name, entry, next, _) -> visitor.visit(name, entry, next));
        }
    }

    @Override
    public byte[] readLink() throws IOException {
        failIf(type != FileType.SYMBOLIC_LINK, NfsStatus.INVALID);
        ByteBuffer target = ByteBuffer.allocate(Export.MAX_LINK_TARGET);
        long length = Errno.check(SystemCall.READLINKAT.callWith(file.number(), "", target, target.capacity()));
        return Arrays.copyOf(target.array(), (int) length);
    }

    @Override
    public void change(AttributeChanges changes) throws IOException {
        if (changes.mode().isPresent() || changes.gid().isPresent()) {
            refuseIfOwnerIsBorrowed();
        }
        apply(changes);
    }

    /** In this order, because each step can undo part of a later one. */
    private void apply(AttributeChanges changes) throws IOException {
        if (changes.size().isPresent()) {
            try (OpenDescriptor open = open(FileType.REGULAR, OpenDescriptor.WRITE_ONLY)) {
                Errno.check(
                        SystemCall.FTRUNCATE.call(open.number(), changes.size().getAsLong(), 0));
            }
        }
        if (changes.uid().isPresent() || changes.gid().isPresent()) {
            volume.ownership.setOwner(file, changes.uid(), changes.gid());
        }
        if (changes.mode().isPresent()) {
            volume.ownership.setMode(file, changes.mode().getAsInt(), forLocalUser);
        }
        if (changes.accessed().isPresent() || changes.modified().isPresent()) {
            file.setTimes(changes.accessed(), changes.modified());
        }
    }

    @Override
    public Node create(FileName name, NewFile wanted) throws IOException {
        Optional<PosixAcl> inherited = PosixAcl.decode(acl(AclType.DEFAULT));
        Errno.check(make(name, wanted));
        if (!(lookUp(name) instanceof DirectoryNode made)) {
            throw new NfsException(NfsStatus.EXISTS);
        }
        boolean fresh = false;
        try {
            Stat stat = new Stat(made.file);
            fresh = volume.ownership.isFresh(stat, wanted.type());
            failIf(!fresh, NfsStatus.EXISTS);
            AttributeChanges initial = wanted.attributes();
            int usual = made.type == FileType.DIRECTORY ? 0755 | (stat.mode & SET_GID) : 0644;
            // The kernel has copied the default ACL already. Cutting the mode down finishes its inheritance.
            int allowed = inherited.map(PosixAcl::mode).orElse(PERMISSION_BITS) | ~PERMISSION_BITS;
            made.apply(initial.withMode(initial.mode().orElse(usual) & allowed));
            return made;
        } catch (IOException | RuntimeException e) {
            made.close();
            if (fresh) {
                unlink(name, made.type);
            }
            throw e;
        }
    }

    /** It is private until it has its owner. */
    private long make(FileName name, NewFile wanted) throws NfsException {
        int major = wanted.major();
        int minor = wanted.minor();
        failIf((major & ~MAX_MAJOR) != 0 || (minor & ~MAX_MINOR) != 0, NfsStatus.INVALID);
        long device = (minor & 0xFF) | major << 8 | (minor & ~0xFFL) << 12;
        return switch (wanted.type()) {
            case DIRECTORY -> SystemCall.MKDIRAT.callWith(file.number(), name.toBytes(), 0700);
            case SYMBOLIC_LINK -> SystemCall.SYMLINKAT.callWith(wanted.target(), file.number(), name.toBytes());
            default ->
                SystemCall.MKNODAT.callWith(file.number(), name.toBytes(), Stat.bitsOf(wanted.type()) | 0600, device);
        };
    }

    @Override
    public void link(FileName name, Node node) throws IOException {
        DirectoryNode linked = own(node);
        // What is followed is the name under /proc, which leads to the file itself even if that is a link.
        Errno.check(SystemCall.LINKAT.callWith(
                Linux.AT_FDCWD, linked.file.path(), file.number(), name.toBytes(), AT_SYMLINK_FOLLOW));
        tree.pathCache.put(linked.inode, false, inode, name);
    }

    private DirectoryNode own(Node node) throws NfsException {
        if (node instanceof DirectoryNode ours && ours.volume.equals(volume)) {
            return ours;
        }
        throw new NfsException(NfsStatus.CROSS_DEVICE);
    }

    @Override
    public void remove(FileName name) throws IOException {
        try (OpenDescriptor entry = file.entry(name)) {
            Errno.check(unlink(name, prepareToChange(entry, name).type));
            onUnlinked(entry, name);
        }
    }

    /** Removing or renaming an entry moves the ctime of its file, which may have other names. */
    private Stat prepareToChange(OpenDescriptor entry, FileName name) throws NfsException {
        Stat stat = Stat.ofEntry(entry);
        if (tree.isBoundary(stat)) {
            throw MountPoint.refusal(name);
        }
        volume.ownership.adoptBeforeChanges(entry, stat);
        return stat;
    }

    private long unlink(FileName name, FileType entryType) {
        return SystemCall.UNLINKAT.callWith(
                file.number(), name.toBytes(), entryType == FileType.DIRECTORY ? AT_REMOVEDIR : 0);
    }

    /** Saves a search for a file that is known to be gone. The descriptor keeps its number from being reused meanwhile. */
    private void onUnlinked(OpenDescriptor entry, FileName name) throws NfsException {
        Stat stat = new Stat(entry);
        if (stat.links == 0) {
            tree.pathCache.forget(stat.inode, new InodePathCache.Location(inode, name));
            tree.pathCache.markGone(stat.inode);
        }
    }

    @Override
    public void rename(FileName name, Node directory, FileName newName) throws IOException {
        DirectoryNode target = own(directory);
        // The old file's blocks are freed when its descriptor closes, which is slow, and so comes after the lock.
        try (OpenDescriptor entry = file.entry(name);
                OpenDescriptor replaced = Statuses.nullOn(NfsStatus.NO_SUCH_FILE, () -> target.file.entry(newName))) {
            Stat moved = prepareToChange(entry, name);
            if (replaced != null) {
                prepareToChange(replaced, newName);
            }
            try (LockGuard _ = LockGuard.lock(tree.renames.asWriteLock())) {
                Errno.check(SystemCall.RENAMEAT.callWith(
                        file.number(), name.toBytes(), target.file.number(), newName.toBytes()));
                tree.pathCache.put(moved.inode, moved.type == FileType.DIRECTORY, target.inode, newName);
                if (moved.type == FileType.DIRECTORY) {
                    tree.directoryMoves.incrementAndGet();
                }
            }
            if (replaced != null) {
                target.onUnlinked(replaced, newName);
            }
        }
    }

    @Override
    public Node duplicate() throws IOException {
        return new DirectoryNode(volume, file.duplicate(), whenOpened, handle);
    }
}
