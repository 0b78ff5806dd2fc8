package dev.verbena.nfs.directory;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_CHAR;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.nio.charset.StandardCharsets.US_ASCII;

import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.common.PosixAcl;
import dev.verbena.common.SystemCall;
import dev.verbena.nfs.AclType;
import dev.verbena.nfs.FileName;
import dev.verbena.nfs.NfsException;
import dev.verbena.nfs.NfsStatus;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;

/**
 * An open file. Every name that is given to the system is one entry of a directory that is open already, and no link is
 * followed, so nothing that is swapped in can lead elsewhere.
 */
final class OpenDescriptor implements AutoCloseable {
    static final int READ_ONLY = 0;
    static final int WRITE_ONLY = 1;
    static final int AT_FDCWD = -100;
    static final int AT_EMPTY_PATH = 0x1000;

    private static final int O_NONBLOCK = 0x800;
    private static final int O_DIRECTORY = SystemCall.isArm() ? 0x4000 : 0x1_0000;
    private static final int O_NOFOLLOW = SystemCall.isArm() ? 0x8000 : 0x2_0000;
    private static final int O_CLOEXEC = 0x8_0000;
    private static final int O_PATH = 0x20_0000;
    private static final int LISTING_BYTES = 16 * 1024;
    private static final int DT_UNKNOWN = 0;
    private static final int DT_DIR = 4;
    private static final int NAME_AT = 19;

    /** -1 once closed, so that a late call cannot reach a descriptor that has been reused. */
    private volatile int number;

    private OpenDescriptor(long result) throws NfsException {
        number = (int) Errno.check(result);
    }

    static OpenDescriptor ofRoot(byte[] path) throws IOException {
        long result = open(AT_FDCWD, path, O_PATH | O_DIRECTORY);
        String shortage = SystemCall.shortageOf((int) -result);
        if (shortage != null) {
            throw new RdmaException(Reason.OUT_OF_RESOURCES, shortage);
        }
        return new OpenDescriptor(result);
    }

    private static long open(int directory, byte[] name, int flags) {
        try (Arena arena = Arena.ofConfined()) {
            return SystemCall.OPENAT.call(directory, string(arena, name), flags | O_CLOEXEC);
        }
    }

    /** Returns the address of a copy that ends in NUL. */
    static long string(Arena arena, byte[] bytes) {
        return arena.allocate(bytes.length + 1L)
                .copyFrom(MemorySegment.ofArray(bytes))
                .address();
    }

    int number() {
        return number;
    }

    /** Opens an entry of any type, without opening its contents. */
    OpenDescriptor entry(FileName name) throws NfsException {
        return new OpenDescriptor(open(number, name.toBytes(), O_PATH | O_NOFOLLOW));
    }

    /** Returns a name for this very file, for the calls that take no such descriptor. */
    byte[] path() {
        return ("/proc/self/fd/" + number).getBytes(US_ASCII);
    }

    /** Opens the contents of this directory or regular file. It does not wait for a lease to be broken. */
    OpenDescriptor reopen(int access) throws NfsException {
        return new OpenDescriptor(open(AT_FDCWD, path(), access | O_NONBLOCK));
    }

    OpenDescriptor duplicate() throws NfsException {
        return new OpenDescriptor(open(AT_FDCWD, path(), O_PATH));
    }

    void setMode(int mode) throws NfsException {
        try (Arena arena = Arena.ofConfined()) {
            Errno.check(SystemCall.FCHMODAT.call(AT_FDCWD, string(arena, path()), mode));
        }
    }

    byte[] acl(AclType type) throws NfsException {
        return PosixAcl.read(path(), attributeOf(type), Errno::failure);
    }

    void setAcl(AclType type, byte[] acl) throws NfsException {
        try (Arena arena = Arena.ofConfined()) {
            long path = string(arena, path());
            long name = arena.allocateFrom(attributeOf(type)).address();
            long result = acl.length == 0
                    ? SystemCall.REMOVEXATTR.call(path, name, 0)
                    : SystemCall.SETXATTR.call(path, name, string(arena, acl), acl.length, 0);
            Errno.check(result == -Errno.ENODATA ? 0 : result);
        }
    }

    private static String attributeOf(AclType type) {
        return type == AclType.ACCESS ? PosixAcl.ACCESS_ATTRIBUTE : PosixAcl.DEFAULT_ATTRIBUTE;
    }

    /** Lists a directory that is open for reading. Returns false if the visitor stopped it. */
    boolean list(long offset, Visitor visitor) throws IOException {
        if (offset != 0 && SystemCall.LSEEK.call(number, offset, 0) < 0) {
            throw new NfsException(NfsStatus.BAD_COOKIE);
        }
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
