package dev.verbena.cli.file;

import dev.verbena.common.Failures;
import dev.verbena.common.PosixAcl;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.nio.file.FileSystemException;
import java.util.Optional;
import java.util.function.Predicate;

/**
 * Who may use a file, which a copy takes over from the file that it replaces.
 *
 * @param mode all 12 bits
 */
public record FileAccess(int mode, int uid, int gid, Optional<PosixAcl> acl) {
    /** The mode with which such a copy is created. It also masks every entry of an inherited ACL. */
    public static final int PRIVATE = 0600;

    private static final int OWNER_WRITE = 0200;

    /**
     * Checks on the empty copy that the mode, owner and ACL can be set, so that the command fails before it copies. The
     * copy is left writable by its owner, and without set-ID bits.
     */
    public void prepare(Accessor copy) throws IOException {
        giveTo(copy);
        int whileWritten = (mode & 0777) | OWNER_WRITE;
        if (whileWritten != mode) {
            copy.setMode(whileWritten);
        }
    }

    /** The owner comes first, since the rights are meant for that owner and group, and chown clears set-ID bits. */
    public void giveTo(Accessor copy) throws IOException {
        String owner = "owner and group (" + owner() + ")";
        FileAccess made = copy.access();
        try {
            keep(owner, copy, now -> uid == now.uid && gid == now.gid, () -> copy.setOwner(uid, gid));
        } catch (InterruptedIOException e) {
            throw e;
        } catch (IOException e) {
            throw new IOException(e.getMessage() + copy.whyOwnedBy(made), e);
        }
        keep("ACL", copy, now -> acl.equals(now.acl), () -> copy.setAcl(acl));
        keep("mode (0" + Integer.toOctalString(mode) + ")", copy, now -> mode == now.mode, () -> copy.setMode(mode));
    }

    public String owner() {
        return Integer.toUnsignedString(uid) + ":" + Integer.toUnsignedString(gid);
    }

    /** An ACL has no effect while the group's bits, which are its mask, are clear. */
    public boolean canHideAnAcl() {
        return (mode & 070) != 0;
    }

    /**
     * Reads the attributes back afterwards, because chmod silently drops a set-group-ID bit, and some file systems
     * ignore more.
     */
    private static void keep(String what, Accessor copy, Predicate<FileAccess> isKept, Step step) throws IOException {
        if (isKept.test(copy.access())) {
            return;
        }
        try {
            step.run();
        } catch (InterruptedIOException e) {
            throw e;
        } catch (IOException e) {
            throw cannotKeep(what, e);
        }
        if (!isKept.test(copy.access())) {
            throw cannotKeep(what, new FileSystemException(null, null, "the change had no effect"));
        }
    }

    static IOException cannotKeep(String what, IOException cause) {
        return new IOException(
                "a copy cannot keep its " + what + ": " + Failures.describe(cause)
                        + "; run this as a user who may set that, or remove the file first",
                cause);
    }

    /** A local or a remote file. */
    public interface Accessor {
        FileAccess access() throws IOException;

        void setOwner(int uid, int gid) throws IOException;

        void setAcl(Optional<PosixAcl> acl) throws IOException;

        void setMode(int mode) throws IOException;

        /** Returns a remark on whom a new copy belongs to, if that may come as a surprise. */
        default String whyOwnedBy(FileAccess made) {
            return "";
        }
    }

    public interface Step {
        void run() throws IOException;
    }
}
