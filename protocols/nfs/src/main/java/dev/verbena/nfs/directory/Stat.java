package dev.verbena.nfs.directory;

import dev.verbena.common.SystemCall;
import dev.verbena.nfs.FileAttributes;
import dev.verbena.nfs.FileType;
import dev.verbena.nfs.NfsException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.time.Instant;
import java.util.Optional;

/** The result of statx(2). */
final class Stat {
    private static final int BYTES = 256;
    private static final int BASIC_AND_BIRTH = 0xFFF;
    private static final int HAS_BIRTH = 0x800;
    private static final int IS_MOUNT_ROOT = 0x2000;
    private static final int AT_STATX_DONT_SYNC = 0x4000;
    private static final int BLOCK = 512;
    private static final int TYPE_BITS = 0170000;

    final FileType type;
    final int mode;
    final int links;
    final int uid;
    final long inode;
    final long size;
    final long device;
    final boolean isMountPoint;

    private final ByteBuffer fields = ByteBuffer.allocate(BYTES).order(ByteOrder.nativeOrder());

    Stat(OpenDescriptor file) throws NfsException {
        this(file, 0, BASIC_AND_BIRTH);
    }

    /**
     * Examines an entry that may be a mount point. A FUSE mount refuses all but its own user, and fails once its daemon has
     * gone. It then counts as a directory of root's.
     */
    static Stat ofEntry(OpenDescriptor entry) throws NfsException {
        try {
            return new Stat(entry);
        } catch (NfsException e) {
            Stat bare = new Stat(entry, AT_STATX_DONT_SYNC, 0);
            if (!bare.isMountPoint) {
                throw e;
            }
            return bare;
        }
    }

    private Stat(OpenDescriptor file, int flags, int wanted) throws NfsException {
        Errno.check(SystemCall.STATX.callWith(file.number(), "", OpenDescriptor.AT_EMPTY_PATH | flags, wanted, fields));
        int bits = wanted == 0 && fields.getChar(28) == 0 ? bitsOf(FileType.DIRECTORY) | 0755 : fields.getChar(28);
        type = typeOf(bits);
        mode = bits & ~TYPE_BITS;
        links = fields.getInt(16);
        uid = fields.getInt(20);
        inode = fields.getLong(32);
        size = fields.getLong(40);
        device = fields.getLong(136);
        isMountPoint = (fields.getLong(8) & IS_MOUNT_ROOT) != 0;
    }

    static int bitsOf(FileType type) {
        return switch (type) {
            case FIFO -> 0010000;
            case CHARACTER_DEVICE -> 0020000;
            case DIRECTORY -> 0040000;
            case BLOCK_DEVICE -> 0060000;
            case REGULAR -> 0100000;
            case SYMBOLIC_LINK -> 0120000;
            case SOCKET -> 0140000;
        };
    }

    private static FileType typeOf(int bits) {
        for (FileType type : FileType.values()) {
            if (bitsOf(type) == (bits & TYPE_BITS)) {
                return type;
            }
        }
        return FileType.REGULAR;
    }

    Optional<Instant> born() {
        return (fields.getInt(0) & HAS_BIRTH) == 0 ? Optional.empty() : Optional.of(time(80));
    }

    Instant changed() {
        return time(96);
    }

    private Instant time(int at) {
        long seconds = Math.clamp(fields.getLong(at), Instant.MIN.getEpochSecond(), Instant.MAX.getEpochSecond() - 1);
        return Instant.ofEpochSecond(seconds, fields.getInt(at + Long.BYTES));
    }

    FileAttributes.Builder toAttributes() {
        return toAttributes(inode);
    }

    FileAttributes.Builder toAttributes(long fileId) {
        return FileAttributes.builder(type, fileId)
                .mode(mode)
                .links(links)
                .owner(uid, fields.getInt(24))
                .size(size)
                .usedBytes(fields.getLong(48) * BLOCK)
                .device(fields.getInt(128), fields.getInt(132))
                .times(time(64), time(112), changed());
    }
}
