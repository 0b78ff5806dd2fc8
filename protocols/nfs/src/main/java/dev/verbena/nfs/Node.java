package dev.verbena.nfs;

import java.io.IOException;
import java.lang.foreign.MemorySegment;

/**
 * A file, directory or link of a {@link Volume}. Whoever gets one uses it on one thread at a time, and closes it.
 *
 * <p>A read-only volume implements only the abstract methods. No method follows a symbolic link.
 */
public interface Node extends AutoCloseable {
    /** Returns the same bytes for as long as the file exists, also after a rename or a restart, and never for another file. */
    FileHandle handle();

    FileAttributes attributes() throws IOException;

    /**
     * Returns a POSIX ACL of this file, or no bytes if it has none. The bytes are those of Linux's extended attributes
     * {@code system.posix_acl_access} and {@code system.posix_acl_default}. The server decides access by them.
     */
    default byte[] acl(AclType type) throws IOException {
        return new byte[0];
    }

    /**
     * Finds an entry of this directory.
     *
     * @throws NfsException with {@link NfsStatus#NO_SUCH_FILE} if there is none
     */
    Node lookUp(FileName name) throws IOException;

    /** Returns the directory that holds this one. The root is its own parent. */
    Node parent() throws IOException;

    /**
     * Shows this directory's entries to a visitor, without "." and "..".
     *
     * @param after 0 to begin, or the cookie of an entry to go on behind it, even if it has been removed since
     * @return false if the visitor stopped it
     */
    boolean list(long after, Visitor visitor) throws IOException;

    /** Reads from this regular file. Returns how many bytes, which is fewer than fit only at the end of the file. */
    long read(long offset, MemorySegment target) throws IOException;

    /** Returns the target of this symbolic link. */
    default byte[] readLink() throws IOException {
        throw new NfsException(NfsStatus.INVALID);
    }

    /** Writes all the bytes to this regular file. They need not be durable until {@link #flush}. */
    default void write(long offset, MemorySegment source) throws IOException {
        throw new NfsException(NfsStatus.READ_ONLY);
    }

    /**
     * Returns once every earlier change to this file or directory, through any node, would survive a loss of power. It
     * fails if a write through this node was lost. The server keeps the node that took a write, and flushes that one.
     */
    default void flush() throws IOException {}

    default void change(AttributeChanges changes) throws IOException {
        throw new NfsException(NfsStatus.READ_ONLY);
    }

    /** Replaces an {@linkplain #acl ACL}, or removes it if given no bytes. An access ACL sets the mode's nine bits too. */
    default void setAcl(AclType type, byte[] acl) throws IOException {
        throw new NfsException(NfsStatus.NOT_SUPPORTED);
    }

    /**
     * Makes an entry in this directory. It inherits the directory's default ACL, which can cut its mode down.
     *
     * @throws NfsException with {@link NfsStatus#EXISTS} if the name is taken
     */
    default Node create(FileName name, NewFile file) throws IOException {
        throw new NfsException(NfsStatus.READ_ONLY);
    }

    /** Gives a file of the same volume another name, in this directory. */
    default void link(FileName name, Node file) throws IOException {
        throw new NfsException(NfsStatus.READ_ONLY);
    }

    /** Removes an entry of this directory: a file, a link or an empty directory. */
    default void remove(FileName name) throws IOException {
        throw new NfsException(NfsStatus.READ_ONLY);
    }

    /** Moves an entry of this directory, and replaces whatever has the new name in the same step. */
    default void rename(FileName name, Node directory, FileName newName) throws IOException {
        throw new NfsException(NfsStatus.READ_ONLY);
    }

    /**
     * Returns another node for this file, which stays usable when the file loses its last name. The server keeps one while
     * an NFSv4 client has the file open. Without this method, such a file is gone once it is removed.
     */
    default Node duplicate() throws IOException {
        throw new NfsException(NfsStatus.NOT_SUPPORTED);
    }

    @Override
    default void close() throws IOException {}

    /** Takes the entries of a directory. */
    @FunctionalInterface
    interface Visitor {
        /**
         * Takes one entry, and returns whether to go on. It may look the entry up.
         *
         * @param cookie any number but 0 that marks the entry's place. A server's volume keeps it above 0
         */
        boolean visit(FileName name, long fileId, long cookie) throws IOException;
    }
}
