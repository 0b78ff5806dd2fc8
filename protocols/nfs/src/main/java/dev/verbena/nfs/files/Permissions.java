package dev.verbena.nfs.files;

import static dev.verbena.nfs.files.Statuses.failIf;

import dev.verbena.common.LocalUser;
import dev.verbena.common.PosixAcl;
import dev.verbena.nfs.AclType;
import dev.verbena.nfs.AttributeChanges;
import dev.verbena.nfs.FileAttributes;
import dev.verbena.nfs.FileType;
import dev.verbena.nfs.NewFile;
import dev.verbena.nfs.NfsException;
import dev.verbena.nfs.NfsStatus;
import dev.verbena.nfs.Node;
import dev.verbena.nfs.rpc.Credentials;
import java.io.IOException;
import java.time.Instant;
import java.util.Optional;
import java.util.function.IntPredicate;

/** What a caller may do to a file, by its mode and its ACL, as Linux decides it. */
public final class Permissions {
    public static final int READ = 4;
    public static final int WRITE = 2;
    public static final int EXECUTE = 1;

    static final int SET_UID = 04000;
    static final int SET_GID = 02000;

    private static final int STICKY = 01000;
    private static final int GROUP_EXECUTE = 010;
    private static final int GROUP_BITS = 070;
    private static final int ANY_EXECUTE = 0111;

    private Permissions() {}

    /**
     * Returns the test for a set of rights. What one operation needs must be asked together, because an ACL can grant each
     * of two rights through another group, and still not both.
     */
    public static IntPredicate of(Credentials caller, Node node, FileAttributes file) throws IOException {
        int mode = file.mode();
        PosixAcl acl = owns(caller, file) || (mode & GROUP_BITS) == 0
                ? null
                : AclAccess.read(node, AclType.ACCESS).orElse(null);
        LocalUser user = caller.localUser();
        if (user != null) {
            return wanted -> user.permits(file.uid(), file.gid(), mode, acl, wanted);
        }
        if (acl != null) {
            return wanted -> acl.permits(caller.uid(), caller::isIn, file.gid(), wanted);
        }
        int granted = caller.isRoot()
                ? READ | WRITE | (file.isDirectory() || (mode & ANY_EXECUTE) != 0 ? EXECUTE : 0)
                : caller.uid() == file.uid() ? mode >> 6 : caller.isIn(file.gid()) ? mode >> 3 : mode;
        return wanted -> (granted & wanted) == wanted;
    }

    public static void require(Credentials caller, Node node, FileAttributes file, int wanted) throws IOException {
        require(of(caller, node, file).test(wanted));
    }

    static void require(boolean allowed) throws NfsException {
        failIf(!allowed, NfsStatus.ACCESS_DENIED);
    }

    /** An owner may have opened the file before its mode changed (RFC 1813, 4.4). */
    static void requireForData(Credentials caller, Node node, FileAttributes file, int wanted) throws IOException {
        requireToOpen(caller, node, file, wanted, true);
    }

    /** For another host, running a program means reading it. A local user can run it where it is. */
    public static void requireToOpen(Credentials caller, Node node, FileAttributes file, int wanted, boolean ownerMay)
            throws IOException {
        if (!ownerMay || caller.uid() != file.uid()) {
            IntPredicate may = of(caller, node, file);
            require(may.test(wanted) || (wanted == READ && caller.localUser() == null && may.test(EXECUTE)));
        }
    }

    static boolean owns(Credentials caller, FileAttributes file) {
        return caller.isRoot() || caller.uid() == file.uid();
    }

    private static void requireThat(boolean condition) throws NfsException {
        failIf(!condition, NfsStatus.NOT_OWNER);
    }

    static void requireToRemove(Credentials caller, FileAttributes directory, FileAttributes entry)
            throws NfsException {
        requireThat((directory.mode() & STICKY) == 0 || owns(caller, directory) || owns(caller, entry));
    }

    /** As with Linux's protected hard links, nobody can pin a file that is beyond their reach. */
    static void requireToLink(Credentials caller, Node node, FileAttributes file) throws IOException {
        requireThat(owns(caller, file)
                || (file.type() == FileType.REGULAR
                        && modeAfterWrite(file) == file.mode()
                        && of(caller, node, file).test(READ | WRITE)));
    }

    /** Returns the mode that is left when someone other than root changes the contents. */
    static int modeAfterWrite(FileAttributes file) {
        return file.mode() & ~(SET_UID | ((file.mode() & GROUP_EXECUTE) != 0 ? SET_GID : 0));
    }

    /** Returns the changes that take place if the caller asks for these. */
    static AttributeChanges vet(
            Credentials caller, boolean opened, Node node, FileAttributes file, AttributeChanges asked)
            throws IOException {
        AttributeChanges changes = vet(caller, file, asked);
        if (!opened
                && (asked.size().isPresent()
                        || asked.accessed().isPresent()
                        || asked.modified().isPresent())) {
            requireForData(caller, node, file, WRITE);
        }
        return changes;
    }

    private static AttributeChanges vet(Credentials caller, FileAttributes file, AttributeChanges asked)
            throws NfsException {
        if (caller.isRoot()) {
            return asked;
        }
        boolean owner = owns(caller, file);
        int group = asked.gid().orElse(file.gid());
        requireThat(asked.uid().isEmpty() || (owner && asked.uid().getAsInt() == file.uid()));
        requireThat(asked.gid().isEmpty() || (owner && (group == file.gid() || caller.isIn(group))));
        requireThat(owner || asked.mode().isEmpty());
        requireThat(owner || (isNowOrAbsent(asked.accessed()) && isNowOrAbsent(asked.modified())));
        if (asked.mode().isPresent()) {
            return caller.isIn(group) ? asked : asked.withMode(asked.mode().getAsInt() & ~SET_GID);
        }
        return asked.size().isPresent() && modeAfterWrite(file) != file.mode()
                ? asked.withMode(modeAfterWrite(file))
                : asked;
    }

    private static boolean isNowOrAbsent(Optional<Instant> time) {
        return time.filter(given -> !given.equals(AttributeChanges.NOW)).isEmpty();
    }

    /** Returns a new file with its mode, owner and group filled in. */
    static NewFile vet(Credentials caller, FileAttributes directory, NewFile asked) throws NfsException {
        FileType type = asked.type();
        requireThat(caller.isRoot() || (type != FileType.BLOCK_DEVICE && type != FileType.CHARACTER_DEVICE));
        boolean inherits = (directory.mode() & SET_GID) != 0;
        FileAttributes blank = FileAttributes.builder(type, 0)
                .owner(caller.uid(), inherits ? directory.gid() : caller.gid())
                .build();
        AttributeChanges changes = vet(caller, blank, asked.attributes());
        int mode = changes.mode().orElse(type == FileType.DIRECTORY ? 0700 : 0600);
        return asked.withAttributes(changes.withMode(inherits && type == FileType.DIRECTORY ? mode | SET_GID : mode)
                .withUid(changes.uid().orElse(blank.uid()))
                .withGid(changes.gid().orElse(blank.gid())));
    }
}
