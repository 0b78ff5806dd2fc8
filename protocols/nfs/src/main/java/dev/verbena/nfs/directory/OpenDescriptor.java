package dev.verbena.nfs.directory;

import static dev.verbena.nfs.files.Statuses.failIf;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_CHAR;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.nio.charset.StandardCharsets.US_ASCII;

import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.common.Linux;
import dev.verbena.common.PosixAcl;
import dev.verbena.common.SystemCall;
import dev.verbena.nfs.AclType;
import dev.verbena.nfs.AttributeChanges;
import dev.verbena.nfs.FileName;
import dev.verbena.nfs.NfsException;
import dev.verbena.nfs.NfsStatus;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.file.Path;
import java.time.Instant;
import java.util.Optional;
import java.util.stream.LongStream;

/**
 * An open file. Every name that is given to the system is resolved within a directory that is open already, and no link is
 * followed, so nothing that is swapped in can lead elsewhere.
 */
final class OpenDescriptor implements AutoCloseable {
    static final int READ_ONLY = 0;
    static final int WRITE_ONLY = 1;
    static final int AT_EMPTY_PATH = 0x1000;

    private static final int O_DIRECTORY = SystemCall.isArm() ? 0x4000 : 0x1_0000;
    /** RESOLVE_NO_XDEV, NO_SYMLINKS, IN_ROOT and CACHED. */
    private static final int RESOLVE_CACHED_BELOW = 0x01 | 0x04 | 0x10 | 0x20;

    private static final long UTIME_NOW = (1 << 30) - 1;
    private static final long UTIME_OMIT = (1 << 30) - 2;
    private static final int LISTING_BYTES = 16 * 1024;
    private static final int DT_UNKNOWN = 0;
    private static final int DT_DIR = 4;
    private static final int NAME_AT = 19;

    /** -1 once closed, so that a late call cannot reach a descriptor that has been reused. */
    private volatile int number;

    private OpenDescriptor(long result) throws NfsException {
        number = (int) Errno.check(result);
    }

    static OpenDescriptor ofRoot(Path path) throws IOException {
        long result = open(Linux.AT_FDCWD, SystemCall.bytesOf(path), Linux.O_PATH | O_DIRECTORY);
        String shortage = SystemCall.shortageOf((int) -result);
        if (shortage != null) {
            throw new RdmaException(Reason.OUT_OF_RESOURCES, "cannot serve " + path + ": " + shortage);
        }
        if (result < 0) {
            throw new NfsException(Errno.statusOf((int) -result), "cannot serve " + path);
        }
        return new OpenDescriptor(result);
    }

    private static long open(int directory, byte[] name, int flags) {
        return SystemCall.OPENAT.callWith(directory, name, flags | Linux.O_CLOEXEC);
    }

    int number() {
        return number;
    }

    /** Opens an entry of any type, without opening its contents. */
    OpenDescriptor entry(FileName name) throws NfsException {
        return new OpenDescriptor(open(number, name.toBytes(), Linux.O_PATH | Linux.O_NOFOLLOW));
    }

    /** Opens a path below this directory, through no link or mount. It fails unless the kernel has every step in memory (Linux 5.12). */
    OpenDescriptor cachedEntry(byte[] path) throws NfsException {
        long[] how = {Linux.O_PATH | Linux.O_NOFOLLOW | Linux.O_CLOEXEC, 0, RESOLVE_CACHED_BELOW};
        return new OpenDescriptor(SystemCall.OPENAT2.callWith(number, path, how, how.length * Long.BYTES));
    }

    /** Returns a name for this very file, for the calls that take no such descriptor. */
    byte[] path() {
        return ("/proc/self/fd/" + number).getBytes(US_ASCII);
    }

    /** Opens the contents of this directory or regular file. It does not wait for a lease to be broken. */
    OpenDescriptor reopen(int access) throws NfsException {
        return new OpenDescriptor(open(Linux.AT_FDCWD, path(), access | Linux.O_NONBLOCK));
    }

    OpenDescriptor duplicate() throws NfsException {
        return new OpenDescriptor(open(Linux.AT_FDCWD, path(), Linux.O_PATH));
    }

    void setMode(int mode) throws NfsException {
        Errno.check(SystemCall.FCHMODAT.callWith(Linux.AT_FDCWD, path(), mode));
    }

    /** Either time may be {@link AttributeChanges#NOW}. */
    void setTimes(Optional<Instant> accessed, Optional<Instant> modified) throws NfsException {
        long[] times =
                LongStream.concat(timeToSet(accessed), timeToSet(modified)).toArray();
        Errno.check(SystemCall.UTIMENSAT.callWith(Linux.AT_FDCWD, path(), times));
    }

    private static LongStream timeToSet(Optional<Instant> time) {
        return time.map(given -> given.equals(AttributeChanges.NOW)
                        ? LongStream.of(0, UTIME_NOW)
                        : LongStream.of(given.getEpochSecond(), given.getNano()))
                .orElseGet(() -> LongStream.of(0, UTIME_OMIT));
    }

    byte[] acl(AclType type) throws NfsException {
        return PosixAcl.read(path(), attributeOf(type), Errno::failure);
    }

    void setAcl(AclType type, byte[] acl) throws NfsException {
        long result = acl.length == 0
                ? SystemCall.REMOVEXATTR.callWith(path(), attributeOf(type))
                : SystemCall.SETXATTR.callWith(path(), attributeOf(type), acl, acl.length);
        Errno.check(result == -Linux.ENODATA ? 0 : result);
    }

    private static String attributeOf(AclType type) {
        return type == AclType.ACCESS ? PosixAcl.ACCESS_ATTRIBUTE : PosixAcl.DEFAULT_ATTRIBUTE;
    }

    /** Lists a directory that is open for reading. Returns false if the visitor stopped it. */
    boolean list(long offset, Visitor visitor) throws IOException {
        failIf(offset != 0 && SystemCall.LSEEK.call(number, offset, 0) < 0, NfsStatus.BAD_COOKIE);
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment buffer = arena.allocate(LISTING_BYTES, Long.BYTES);
            for (long filled;
                    (filled = Errno.check(SystemCall.GETDENTS64.call(number, buffer.address(), LISTING_BYTES))) > 0; ) {
                for (long at = 0; at < filled; at += buffer.get(JAVA_CHAR, at + 16)) {
                    if (!visit(buffer.asSlice(at), visitor)) {
                        return false;
                    }
                }
            }
            return true;
        }
    }

    private static boolean visit(MemorySegment entry, Visitor visitor) throws IOException {
        int length = 0;
        while (entry.get(JAVA_BYTE, NAME_AT + length) != 0) {
            length++;
        }
        byte[] name = entry.asSlice(NAME_AT, length).toArray(JAVA_BYTE);
        int type = entry.get(JAVA_BYTE, 18);
        return !FileName.isValid(name)
                || visitor.visit(
                        FileName.of(name),
                        entry.get(JAVA_LONG, 0),
                        entry.get(JAVA_LONG, 8),
                        type == DT_DIR || type == DT_UNKNOWN);
    }

    @Override
    public void close() {
        int closing = number;
        number = -1;
        if (closing >= 0) {
            SystemCall.CLOSE.call(closing);
        }
    }

    interface Visitor {
        boolean visit(FileName name, long inode, long nextOffset, boolean mayBeDirectory) throws IOException;
    }
}
