package dev.verbena.nfs;

import static java.util.Objects.requireNonNull;

import java.time.Instant;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** What {@code stat} tells of a file. Immutable. */
public final class FileAttributes {
    private final FileType type;
    private final long fileId;
    private final int mode;
    private final int links;
    private final int uid;
    private final int gid;
    private final long size;
    private final long usedBytes;
    private final int major;
    private final int minor;
    private final Instant accessed;
    private final Instant modified;
    private final Instant changed;

    private FileAttributes(Builder from) {
        type = from.type;
        fileId = from.fileId;
        mode = from.mode;
        links = from.links;
        uid = from.uid;
        gid = from.gid;
        size = from.size;
        usedBytes = from.usedBytes;
        major = from.major;
        minor = from.minor;
        accessed = from.accessed;
        modified = from.modified;
        changed = from.changed;
    }

    /** Starts with an empty file of root's that all may read, with one link and the times of 1970. */
    public static Builder builder(FileType type, long fileId) {
        return new Builder(type, fileId);
    }

    public FileType type() {
        return type;
    }

    public boolean isDirectory() {
        return type == FileType.DIRECTORY;
    }

    /** Returns the inode number, which no other file of the volume has. */
    public long fileId() {
        return fileId;
    }

    /** Returns the 12 permission bits. */
    public int mode() {
        return mode;
    }

    public int links() {
        return links;
    }

    /** Returns the owner, which like the group is unsigned. */
    public int uid() {
        return uid;
    }

    public int gid() {
        return gid;
    }

    public long size() {
        return size;
    }

    /** Returns how much of the disk it takes. */
    public long usedBytes() {
        return usedBytes;
    }

    /** Returns the major number, if this is a device. */
    public int major() {
        return major;
    }

    public int minor() {
        return minor;
    }

    public Instant accessed() {
        return accessed;
    }

    /** Returns when the contents last changed. */
    public Instant modified() {
        return modified;
    }

    /** Returns when the contents or the attributes last changed. Clients keep what they have cached until this moves. */
    public Instant changed() {
        return changed;
    }

    @Override
    public boolean equals(@Nullable Object other) {
        return other instanceof FileAttributes that
                && type == that.type
                && fileId == that.fileId
                && mode == that.mode
                && links == that.links
                && uid == that.uid
                && gid == that.gid
                && size == that.size
                && usedBytes == that.usedBytes
                && major == that.major
                && minor == that.minor
                && accessed.equals(that.accessed)
                && modified.equals(that.modified)
                && changed.equals(that.changed);
    }

    @Override
    public int hashCode() {
        return Objects.hash(
                type, fileId, mode, links, uid, gid, size, usedBytes, major, minor, accessed, modified, changed);
    }

    @Override
    public String toString() {
        return type + " " + Long.toUnsignedString(fileId) + ", mode " + Integer.toOctalString(mode) + ", " + size
                + " bytes";
    }

    /** Collects attributes. */
    public static final class Builder {
        private final FileType type;
        private final long fileId;
        private int mode;
        private int links = 1;
        private int uid;
        private int gid;
        private long size;
        private long usedBytes;
        private int major;
        private int minor;
        private Instant accessed = Instant.EPOCH;
        private Instant modified = Instant.EPOCH;
        private Instant changed = Instant.EPOCH;

        private Builder(FileType type, long fileId) {
            this.type = requireNonNull(type);
            this.fileId = fileId;
            mode = type == FileType.DIRECTORY ? 0755 : 0644;
        }

        /** Takes the lowest 12 bits. */
        public Builder mode(int bits) {
            mode = bits & 07777;
            return this;
        }

        public Builder links(int count) {
            links = count;
            return this;
        }

        public Builder owner(int uid, int gid) {
            this.uid = uid;
            this.gid = gid;
            return this;
        }

        /** Sets both the size and the bytes used. */
        public Builder size(long bytes) {
            size = bytes;
            usedBytes = bytes;
            return this;
        }

        public Builder usedBytes(long bytes) {
            usedBytes = bytes;
            return this;
        }

        public Builder device(int major, int minor) {
            this.major = major;
            this.minor = minor;
            return this;
        }

        public Builder times(Instant accessed, Instant modified, Instant changed) {
            this.accessed = requireNonNull(accessed);
            this.modified = requireNonNull(modified);
            this.changed = requireNonNull(changed);
            return this;
        }

        public FileAttributes build() {
            return new FileAttributes(this);
        }
    }
}
