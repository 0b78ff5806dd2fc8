package dev.verbena.nfs.directory;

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
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;

/**
 * An entry on which another file system is mounted, or a subvolume. Neither is entered: a directory shows as empty and
 * read-only, and any other file as one that nobody may open.
 *
 * <p>The inode that a mount covers is out of reach, so the handle names the entry by its place. It is that of the
 * directory which holds the entry, with 2 as its format, and then the FNV-1a hash of the name in 8 bytes.
 */
final class MountPoint implements Node {
    private static final byte FORMAT = 2;
    private static final int HANDLE_BYTES = HandleFields.BYTES + Long.BYTES;
    private static final int READ_AND_SEARCH = 0555;

    /** Sets its file ID apart from the inode numbers of the export. */
    private static final long FILE_ID_FLAG = 1L << 62;

    final FileHandle directory;
    final FileName name;

    private final DirectoryVolume volume;
    private final FileHandle handle;
    private final Stat mounted;

    MountPoint(DirectoryVolume volume, FileHandle directory, FileName name, Stat mounted) {
        this.volume = volume;
        this.directory = directory;
        this.name = name;
        this.mounted = mounted;
        handle = FileHandle.fromBytes(ByteBuffer.allocate(HANDLE_BYTES)
                .put(directory.toBytes())
                .putLong(HandleFields.Source.hash(name.toBytes()))
                .put(0, FORMAT)
                .array());
    }

    static boolean isNamedBy(FileHandle handle) {
        byte[] bytes = handle.toBytes();
        return bytes.length == HANDLE_BYTES && bytes[0] == FORMAT;
    }

    /** Finds the entry by listing its directory. The handle is stale while nothing is mounted there. */
    static Node open(DirectoryVolume volume, FileHandle handle) throws IOException {
        ByteBuffer bytes = ByteBuffer.wrap(handle.toBytes()).put(0, HandleFields.FORMAT);
        byte[] directoryHandle = new byte[HandleFields.BYTES];
        long nameHash = bytes.get(directoryHandle).getLong();
        List<FileName> found = new ArrayList<>(1);
        try (Node directory = volume.open(FileHandle.fromBytes(directoryHandle))) {
            directory.list(0, (name, _, _) -> {
                if (HandleFields.Source.hash(name.toBytes()) == nameHash) {
                    found.add(name);
                }
                return found.isEmpty();
            });
            try (Node entry = found.isEmpty() ? null : directory.lookUp(found.getFirst())) {
                if (entry instanceof MountPoint point) {
                    return point.duplicate();
                }
            }
        } catch (NfsException e) {
            if (!ExportedTree.isMissing(e)) {
                throw e;
            }
        }
        throw new NfsException(NfsStatus.STALE);
    }

    static NfsException refusal(FileName name) {
        return new NfsException(NfsStatus.ACCESS_DENIED, name + " is another file system");
    }

    @Override
    public FileHandle handle() {
        return handle;
    }

    @Override
    public FileAttributes attributes() {
        boolean isDirectory = mounted.type == FileType.DIRECTORY;
        return mounted.toAttributes(HandleFields.Source.hash(handle.toBytes()) >>> 2 | FILE_ID_FLAG)
                .mode(isDirectory ? mounted.mode & READ_AND_SEARCH : 0)
                .links(isDirectory ? 2 : 1)
                .build();
    }

    @Override
    public Node lookUp(FileName entry) throws NfsException {
        throw new NfsException(NfsStatus.NO_SUCH_FILE);
    }

    @Override
    public Node parent() throws IOException {
        return volume.open(directory);
    }

    @Override
    public boolean list(long after, Visitor visitor) {
        return true;
    }

    @Override
    public long read(long offset, MemorySegment target) throws NfsException {
        throw refusal(name);
    }

    @Override
    public void write(long offset, MemorySegment source) throws NfsException {
        throw refusal(name);
    }

    @Override
    public void change(AttributeChanges changes) throws NfsException {
        throw refusal(name);
    }

    @Override
    public void setAcl(AclType type, byte[] acl) throws NfsException {
        throw refusal(name);
    }

    @Override
    public Node create(FileName entry, NewFile file) throws NfsException {
        throw refusal(name);
    }

    /** It holds nothing open, so one node can serve all. */
    @Override
    public Node duplicate() {
        return this;
    }
}
