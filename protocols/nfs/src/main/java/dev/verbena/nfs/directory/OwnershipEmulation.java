package dev.verbena.nfs.directory;

import dev.verbena.common.Linux;
import dev.verbena.common.LockGuard;
import dev.verbena.common.Log;
import dev.verbena.common.SystemCall;
import dev.verbena.nfs.AclType;
import dev.verbena.nfs.FileAttributes;
import dev.verbena.nfs.FileType;
import dev.verbena.nfs.NfsException;
import dev.verbena.nfs.NfsStatus;
import dev.verbena.nfs.directory.OwnerXattrs.Note;
import java.util.List;
import java.util.OptionalInt;
import java.util.concurrent.locks.StampedLock;
import org.jspecify.annotations.Nullable;

/**
 * What a server that is not root does in place of root's powers. Thread-safe.
 *
 * <p>It cannot give a file away, so it leaves one of the {@link OwnerXattrs} on it.
 *
 * <p>An owner may write to a file that it has open, whatever its mode. So the server opens such a file by lifting the
 * mode for a moment.
 */
final class OwnershipEmulation {
    private static final int OWNER_READS_AND_WRITES = 0600;
    private static final int SET_IDS = 06000;

    private final int self;
    private final OwnerXattrs notes;

    /** Held for writing while a mode is not what it should be. */
    private final StampedLock modes = new StampedLock();

    /** Takes the server's own user ID. */
    OwnershipEmulation(int self, VolumeState state) {
        notes = new OwnerXattrs(state);
        this.self = self;
    }

    /**
     * Returns a file's attributes as clients see them.
     *
     * @param noted the file itself, or the directory of a link or pipe, which can have no note of its own
     * @param authenticOnly whether the caller is a local user, who could have written a note on the disk
     */
    FileAttributes attributesOf(OpenDescriptor file, OpenDescriptor noted, boolean authenticOnly) throws NfsException {
        try (LockGuard _ = LockGuard.lock(modes.asReadLock())) {
            Stat stat = new Stat(file);
            Stat ofNoted = !isOwn(stat) || noted.equals(file) ? stat : new Stat(noted);
            Note note = isOwn(stat) && canHaveNote(ofNoted) ? notes.find(noted, ofNoted, authenticOnly) : null;
            return (note == null ? stat.toAttributes() : stat.toAttributes().owner(note.uid(), note.gid())).build();
        }
    }

    /** Returns whether a file is as this server would just have made it, and so was not swapped in. */
    boolean isFresh(Stat stat, FileType type) {
        return stat.type == type
                && (type == FileType.DIRECTORY || stat.links == 1)
                && (type != FileType.REGULAR || stat.size == 0)
                && (self != 0 || (stat.uid == self && (type == FileType.SYMBOLIC_LINK || (stat.mode & 077) == 0)));
    }

    /** Returns whether this server is not root, and the file is its user's. */
    boolean isOwn(Stat stat) {
        return self != 0 && stat.uid == self;
    }

    private boolean canHaveNote(Stat stat) {
        return isOwn(stat) && (stat.type == FileType.REGULAR || stat.type == FileType.DIRECTORY);
    }

    private boolean hasNote(OpenDescriptor file, Stat stat) {
        return canHaveNote(stat) && !OwnerXattrs.on(file).isEmpty();
    }

    OpenDescriptor reopen(OpenDescriptor file, int access) throws NfsException {
        try {
            return file.reopen(access);
        } catch (NfsException e) {
            if (e.status() != NfsStatus.ACCESS_DENIED || new Stat(file).uid != self) {
                throw e;
            }
            try (LockGuard _ = LockGuard.lock(modes.asWriteLock())) {
                return withModeLifted(file, () -> file.reopen(access));
            }
        }
    }

    private static <T> T withModeLifted(OpenDescriptor file, Action<T> action) throws NfsException {
        int mode = new Stat(file).mode;
        file.setMode(mode | OWNER_READS_AND_WRITES);
        try {
            return action.run();
        } finally {
            file.setMode(mode);
        }
    }

    /**
     * A program would run as the server's user, and not as its noted owner, so a file with a note gets no set-ID bits.
     *
     * @param forLocalUser whether the caller could take the note off the file meanwhile
     */
    void setMode(OpenDescriptor file, int mode, boolean forLocalUser) throws NfsException {
        try (LockGuard _ = LockGuard.lock(modes.asReadLock())) {
            Stat stat = new Stat(file);
            if (stat.type != FileType.SYMBOLIC_LINK) {
                boolean noted = stat.type == FileType.REGULAR && isOwn(stat) && (forLocalUser || hasNote(file, stat));
                file.setMode(noted ? mode & ~SET_IDS : mode);
            }
        }
    }

    /** An access ACL holds the mode, so it too must not be read or set while that is lifted. */
    byte[] aclOf(OpenDescriptor file, AclType type) throws NfsException {
        try (LockGuard _ = LockGuard.lock(modes.asReadLock())) {
            return file.acl(type);
        }
    }

    void setAcl(OpenDescriptor file, AclType type, byte[] acl) throws NfsException {
        try (LockGuard _ = LockGuard.lock(modes.asReadLock())) {
            file.setAcl(type, acl);
        }
    }

    void setOwner(OpenDescriptor file, OptionalInt newUid, OptionalInt newGid) throws NfsException {
        FileAttributes seen = attributesOf(file, file, false);
        int uid = newUid.orElse(seen.uid());
        int gid = newGid.orElse(seen.gid());
        Stat stat = new Stat(file);
        long result = SystemCall.FCHOWNAT.callWith(file.number(), "", uid, gid, OpenDescriptor.AT_EMPTY_PATH);
        if (self == 0 || stat.uid != self || (result < 0 && result != -Linux.EPERM && result != -Errno.EINVAL)) {
            Errno.check(result);
        } else if (canHaveNote(stat) && (result < 0 || hasNote(file, stat))) {
            replaceNote(file, stat, result < 0 ? notes.nameFor(stat, uid, gid) : null, uid);
        }
    }

    private void replaceNote(OpenDescriptor file, Stat stat, @Nullable String name, int uid) throws NfsException {
        try (LockGuard _ = LockGuard.lock(modes.asWriteLock())) {
            List<Note> old = OwnerXattrs.on(file);
            if (stat.type == FileType.REGULAR) {
                file.setMode(new Stat(file).mode & ~SET_IDS);
            }
            long result = withModeLifted(file, () -> {
                long set = name == null ? 0 : SystemCall.SETXATTR.callWith(file.path(), name, "");
                for (Note note : old) {
                    if (set >= 0 && !note.name().equals(name)) {
                        set = SystemCall.REMOVEXATTR.callWith(file.path(), note.name());
                    }
                }
                return set;
            });
            if (result != -Linux.EOPNOTSUPP) {
                Errno.check(result);
            } else if (uid != self) {
                Log.warn(
                        "cannot give a file to uid " + Integer.toUnsignedString(uid)
                                + ": the server is not root, and this file system has no extended attributes; run it as that user");
                throw new NfsException(NfsStatus.NOT_OWNER);
            }
        }
    }

    private interface Action<T> {
        T run() throws NfsException;
    }
}
