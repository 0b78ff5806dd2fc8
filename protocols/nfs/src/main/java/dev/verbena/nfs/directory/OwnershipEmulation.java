package dev.verbena.nfs.directory;

import dev.verbena.common.Failures;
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
import dev.verbena.nfs.directory.OwnerXattrs.Origin;
import java.io.IOException;
import java.time.Instant;
import java.util.List;
import java.util.OptionalInt;
import java.util.concurrent.locks.StampedLock;
import org.jspecify.annotations.Nullable;

/**
 * What a server that is not root does in place of root's powers. Thread-safe.
 *
 * <p>It cannot give a file away, so it leaves one of the {@link OwnerXattrs} on it. A note that it did not sign counts only
 * as the {@link AdoptionRecord} allows. Any change to the file would end that, so the server signs such a note first.
 *
 * <p>An owner may write to a file that it has open, whatever its mode. So the server opens such a file by lifting the
 * mode for a moment.
 */
final class OwnershipEmulation {
    private static final int OWNER_READS_AND_WRITES = 0600;
    private static final int SET_IDS = 06000;

    /** Null for a server that is root, which reads no notes. */
    final @Nullable AdoptionRecord adoption;

    private final int self;
    private final OwnerXattrs notes;

    /** Held for writing while a mode is not what it should be. */
    private final StampedLock modes = new StampedLock();

    /** Takes the server's own user ID, and the export's root with its generation. */
    OwnershipEmulation(int self, VolumeState state, OpenDescriptor root, long generation) throws IOException {
        notes = new OwnerXattrs(state);
        this.self = self;
        adoption = self == 0
                ? null
                : new AdoptionRecord(state, notes.nameOfExport(new Stat(root), generation), () -> readClock(root));
    }

    private Instant readClock(OpenDescriptor root) throws IOException {
        Stat stat = new Stat(root);
        try {
            // Touching the root is a change like any other.
            adopt(root, stat, Instant.MAX);
            return ChangeClock.readByTouching(root);
        } catch (NfsException cannotBeChanged) {
            return ChangeClock.readLocally(stat);
        }
    }

    /**
     * Returns a file's attributes as clients see them.
     *
     * @param noted the file itself, or the directory of a link or pipe, which can have no note of its own
     * @param forLocalUser whether the caller is a local user, who could have written a note before it was adopted
     */
    FileAttributes attributesOf(OpenDescriptor file, OpenDescriptor noted, boolean forLocalUser) throws NfsException {
        try (LockGuard _ = LockGuard.lock(modes.asReadLock())) {
            Stat stat = new Stat(file);
            Stat ofNoted = !isOwn(stat) || noted.equals(file) ? stat : new Stat(noted);
            Note note = isOwn(stat) && canHaveNote(ofNoted) ? noteThatCounts(noted, ofNoted, forLocalUser) : null;
            return (note == null ? stat.toAttributes() : stat.toAttributes().owner(note.uid(), note.gid())).build();
        }
    }

    private @Nullable Note noteThatCounts(OpenDescriptor file, Stat stat, boolean forLocalUser) throws NfsException {
        List<Note> all = OwnerXattrs.on(file);
        Note given = notes.signed(all, stat, Origin.GIVEN);
        if (given != null || forLocalUser || all.isEmpty() || adoption == null) {
            return given;
        }
        Note adopted = notes.signed(all, stat, Origin.ADOPTED);
        if (adopted != null) {
            return adopted;
        }
        if (hasChangedSince(file, adoption.firstServed)) {
            adoption.onPassedOver(stat);
            return null;
        }
        return all.getFirst();
    }

    /** Call it after the notes were read. An earlier ctime would not show a note that was set in between. */
    private static boolean hasChangedSince(OpenDescriptor file, Instant time) throws NfsException {
        return new Stat(file).changed().isAfter(time);
    }

    /** Adopts a file's note if it can. A failure does not stop the change, since a full disk must let files be removed. */
    void adoptBeforeChanges(OpenDescriptor file, Stat stat) {
        try {
            adopt(file, stat);
        } catch (NfsException e) {
            if (e.status() != NfsStatus.READ_ONLY && e.status() != NfsStatus.NOT_OWNER) {
                Log.warn("cannot sign the older owner note of inode " + Long.toUnsignedString(stat.inode) + " ("
                        + Failures.describe(e) + "), so the file loses its owner if it changes");
            }
        }
    }

    /** Signs a note that counts only because its file has not changed. Returns whether there was one. */
    boolean adopt(OpenDescriptor file, Stat stat) throws NfsException {
        return adoption != null && adopt(file, stat, adoption.firstServed);
    }

    private boolean adopt(OpenDescriptor file, Stat stat, Instant firstServed) throws NfsException {
        if (stat.changed().isAfter(firstServed) || !canHaveNote(stat) || unsignedNote(file, stat) == null) {
            return false;
        }
        try (LockGuard _ = LockGuard.lock(modes.asWriteLock())) {
            Note note = unsignedNote(file, stat);
            if (note == null || hasChangedSince(file, firstServed)) {
                return false;
            }
            Action<Boolean> sign = () -> {
                notes.write(file, note.uid(), note.gid(), Origin.ADOPTED);
                return true;
            };
            try {
                return sign.run();
            } catch (NfsException e) {
                // Lifting the mode is a change too, so it is not risked where it cannot help.
                if (e.status() != NfsStatus.ACCESS_DENIED) {
                    throw e;
                }
                return withModeLifted(file, sign);
            }
        }
    }

    /** Returns a file's first note, unless this server signed one. */
    private @Nullable Note unsignedNote(OpenDescriptor file, Stat stat) {
        List<Note> all = OwnerXattrs.on(file);
        return all.isEmpty()
                        || notes.signed(all, stat, Origin.GIVEN) != null
                        || notes.signed(all, stat, Origin.ADOPTED) != null
                ? null
                : all.getFirst();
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
        // An ID that is kept from an adopted note is no more certain than it was.
        FileAttributes certain = attributesOf(file, file, true);
        Origin origin = uid == newUid.orElse(certain.uid()) && gid == newGid.orElse(certain.gid())
                ? Origin.GIVEN
                : Origin.ADOPTED;
        Stat stat = new Stat(file);
        long result = SystemCall.FCHOWNAT.callWith(file.number(), "", uid, gid, OpenDescriptor.AT_EMPTY_PATH);
        if (self == 0 || stat.uid != self || (result < 0 && result != -Linux.EPERM && result != -Errno.EINVAL)) {
            Errno.check(result);
        } else if (canHaveNote(stat) && (result < 0 || hasNote(file, stat))) {
            replaceNote(file, stat, uid, gid, result < 0 ? origin : null);
        }
    }

    /** Takes a null origin if the file really has these IDs, and so needs no note. */
    private void replaceNote(OpenDescriptor file, Stat stat, int uid, int gid, @Nullable Origin origin)
            throws NfsException {
        try (LockGuard _ = LockGuard.lock(modes.asWriteLock())) {
            if (stat.type == FileType.REGULAR) {
                file.setMode(new Stat(file).mode & ~SET_IDS);
            }
            withModeLifted(file, () -> {
                if (origin == null) {
                    OwnerXattrs.removeAllBut(file, null);
                } else {
                    notes.write(file, uid, gid, origin);
                }
                return true;
            });
        } catch (NfsException e) {
            if (e.status() != NfsStatus.NOT_SUPPORTED) {
                throw e;
            }
            if (uid != self) {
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
