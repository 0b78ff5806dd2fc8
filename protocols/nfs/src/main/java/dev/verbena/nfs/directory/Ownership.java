package dev.verbena.nfs.directory;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.nio.charset.StandardCharsets.ISO_8859_1;

import dev.verbena.common.LocalUser;
import dev.verbena.common.Log;
import dev.verbena.common.PosixAcl;
import dev.verbena.common.SystemCall;
import dev.verbena.nfs.AclType;
import dev.verbena.nfs.FileAttributes;
import dev.verbena.nfs.FileType;
import dev.verbena.nfs.NfsException;
import dev.verbena.nfs.NfsStatus;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.OptionalInt;
import java.util.concurrent.locks.StampedLock;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * What a server that is not root does in place of root's powers. Thread-safe.
 *
 * <p>It cannot give a file away, so it notes the owner in the name of an empty extended attribute, {@code
 * user.verbena.owner.1.UID.GID}, where 1 is the format. Names can be listed whatever the file's mode.
 *
 * <p>An owner may write to a file that it has open, whatever its mode. So the server opens such a file by lifting the
 * mode for a moment.
 */
final class Ownership {
    private static final String PREFIX = "user.verbena.owner.1.";
    private static final Pattern NOTE =
            Pattern.compile("(?:^|\0)(" + Pattern.quote(PREFIX) + "(\\d{1,10})\\.(\\d{1,10}))(?=\0)");
    private static final int OWNER_READS_AND_WRITES = 0600;
    private static final int SET_IDS = 06000;
    private static final int SHORT_LIST = 256;
    private static final int LONGEST_LIST = 65_536;

    private final int self;

    /** Held for writing while a mode is not what it should be. */
    private final StampedLock modes = new StampedLock();

    /** Takes the server's own user ID. */
    Ownership(int self) {
        this.self = self;
    }

    /**
     * Returns a file's attributes as clients see them.
     *
     * @param noted the file itself, or the directory of a link or pipe, which can have no note of its own
     * @param distrusted a local user, who can set the note on any file that the user may write to directly
     */
    FileAttributes attributesOf(Descriptor file, Descriptor noted, @Nullable LocalUser distrusted) throws NfsException {
        long stamp = modes.readLock();
        try {
            Stat stat = new Stat(file);
            Note note =
                    self == 0 || stat.uid() != self ? null : noteOn(noted, noted.equals(file) ? stat : new Stat(noted));
            if (note != null && distrusted != null && mayWrite(distrusted, noted)) {
                note = null;
            }
            return (note == null ? stat.toAttributes() : stat.toAttributes().owner(note.uid, note.gid)).build();
        } finally {
            modes.unlockRead(stamp);
        }
    }

    private static boolean mayWrite(LocalUser user, Descriptor file) throws NfsException {
        Stat stat = new Stat(file);
        PosixAcl acl = PosixAcl.decode(file.acl(AclType.ACCESS)).orElse(null);
        return user.permits(stat.uid(), stat.gid(), stat.mode(), acl, LocalUser.WRITE);
    }

    /** Returns whether a file is as this server would just have made it, and so was not swapped in. */
    boolean isFresh(Stat stat, FileType type) {

        return stat.type() == type
                && (type == FileType.DIRECTORY || stat.links() == 1)
                && (type != FileType.REGULAR || stat.size() == 0)
                && (self != 0 || (stat.uid() == self && (type == FileType.SYMBOLIC_LINK || (stat.mode() & 077) == 0)));
    }

    private boolean canHaveNote(Stat stat) {
        return self != 0
                && stat.uid() == self
                && (stat.type() == FileType.REGULAR || stat.type() == FileType.DIRECTORY);
    }

    private @Nullable Note noteOn(Descriptor file, Stat stat) {
        if (!canHaveNote(stat)) {
            return null;
        }
        Matcher note = NOTE.matcher(attributeNames(file, SHORT_LIST));
        return note.find()
                ? new Note(note.group(1), (int) Long.parseLong(note.group(2)), (int) Long.parseLong(note.group(3)))
                : null;
    }

    private static String attributeNames(Descriptor file, int room) {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment names = arena.allocate(room);
            long length = SystemCall.LISTXATTR.call(Descriptor.string(arena, file.path()), names.address(), room);
            return length == -Errno.ERANGE && room < LONGEST_LIST
                    ? attributeNames(file, LONGEST_LIST)
                    : new String(names.asSlice(0, Math.max(0, length)).toArray(JAVA_BYTE), ISO_8859_1);
        }
    }

    Descriptor reopen(Descriptor file, int access) throws NfsException {
        try {
            return file.reopen(access);
        } catch (NfsException e) {
            if (e.status() != NfsStatus.ACCESS_DENIED || new Stat(file).uid() != self) {
                throw e;
            }
            long stamp = modes.writeLock();
            try {
                return withModeLifted(file, () -> file.reopen(access));
            } finally {
                modes.unlockWrite(stamp);
            }
        }
    }

    private static <T> T withModeLifted(Descriptor file, Action<T> action) throws NfsException {
        int mode = new Stat(file).mode();
        file.setMode(mode | OWNER_READS_AND_WRITES);
        try {
            return action.run();
        } finally {
            file.setMode(mode);
        }
    }

    /** A program would run as the server's user, and not as its noted owner, so a file with a note gets no set-ID bits. */
    void setMode(Descriptor file, int mode) throws NfsException {
        long stamp = modes.readLock();
        try {
            Stat stat = new Stat(file);
            if (stat.type() != FileType.SYMBOLIC_LINK) {
                file.setMode(stat.type() == FileType.REGULAR && noteOn(file, stat) != null ? mode & ~SET_IDS : mode);
            }
        } finally {
            modes.unlockRead(stamp);
        }
    }

    /** An access ACL holds the mode, so it too must not be read or set while that is lifted. */
    byte[] aclOf(Descriptor file, AclType type) throws NfsException {
        long stamp = modes.readLock();
        try {
            return file.acl(type);
        } finally {
            modes.unlockRead(stamp);
        }
    }

    void setAcl(Descriptor file, AclType type, byte[] acl) throws NfsException {
        long stamp = modes.readLock();
        try {
            file.setAcl(type, acl);
        } finally {
            modes.unlockRead(stamp);
        }
    }

    void setOwner(Descriptor file, OptionalInt newUid, OptionalInt newGid) throws NfsException {
        FileAttributes seen = attributesOf(file, file, null);
        int uid = newUid.orElse(seen.uid());
        int gid = newGid.orElse(seen.gid());
        Stat stat = new Stat(file);
        long result;
        try (Arena arena = Arena.ofConfined()) {
            result = SystemCall.FCHOWNAT.call(
                    file.number(), Descriptor.string(arena, new byte[0]), uid, gid, Descriptor.AT_EMPTY_PATH);
        }
        if (self == 0 || stat.uid() != self || (result < 0 && result != -Errno.EPERM && result != -Errno.EINVAL)) {
            Errno.check(result);
        } else if (canHaveNote(stat) && (result < 0 || noteOn(file, stat) != null)) {

            replaceNote(
                    file,
                    stat,
                    result < 0 ? PREFIX + Integer.toUnsignedString(uid) + '.' + Integer.toUnsignedString(gid) : null,
                    uid);
        }
    }

    private void replaceNote(Descriptor file, Stat stat, @Nullable String name, int uid) throws NfsException {
        long stamp = modes.writeLock();
        try (Arena arena = Arena.ofConfined()) {
            Note old = noteOn(file, stat);
            long path = Descriptor.string(arena, file.path());
            if (stat.type() == FileType.REGULAR) {
                file.setMode(new Stat(file).mode() & ~SET_IDS);
            }
            long result = withModeLifted(file, () -> {
                long set = name == null
                        ? 0
                        : SystemCall.SETXATTR.call(
                                path, arena.allocateFrom(name).address(), path);
                return set < 0 || old == null || old.name.equals(name)
                        ? set
                        : SystemCall.REMOVEXATTR.call(
                                path, arena.allocateFrom(old.name).address(), 0);
            });
            if (result != -Errno.EOPNOTSUPP) {
                Errno.check(result);
            } else if (uid != self) {
                Log.warn(
                        "cannot give a file to uid " + Integer.toUnsignedString(uid)
                                + ": the server is not root, and this file system has no extended attributes; run it as that user");
                throw new NfsException(NfsStatus.NOT_OWNER);
            }
        } finally {
            modes.unlockWrite(stamp);
        }
    }

    private record Note(String name, int uid, int gid) {}

    private interface Action<T> {
        T run() throws NfsException;
    }
}
