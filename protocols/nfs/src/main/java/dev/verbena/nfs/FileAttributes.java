package dev.verbena.nfs;

import static java.util.Objects.requireNonNull;

import java.time.Instant;
import org.jspecify.annotations.Nullable;

/** What {@code stat} tells of a file. Immutable. */
public final class FileAttributes {
    private final Fields fields;

    private FileAttributes(Fields fields) {
        this.fields = fields;
    }

    /** Starts with an empty file of root's that all may read, with one link and the times of 1970. */
    public static Builder builder(FileType type, long fileId) {
        return new Builder(type, fileId);
    }

    public FileType type() {
        return fields.type;
    }

    public boolean isDirectory() {
        return fields.type == FileType.DIRECTORY;
    }

    /** Returns the inode number, which no other file of the volume has. */
    public long fileId() {
        return fields.fileId;
    }

    /** Returns the 12 permission bits. */
    public int mode() {
        return fields.mode;
    }

    public int links() {
        return fields.links;
    }

    /** Returns the owner, which like the group is unsigned. */
    public int uid() {
        return fields.uid;
    }

    public int gid() {
        return fields.gid;
    }

    public long size() {
        return fields.size;
    }

    /** Returns how much of the disk it takes. */
    public long usedBytes() {
        return fields.usedBytes;
    }

    /** Returns the major number, if this is a device. */
    public int major() {
        return fields.major;
    }

    public int minor() {
        return fields.minor;
    }

    public Instant accessed() {
        return fields.accessed;
    }

    /** Returns when the contents last changed. */
    public Instant modified() {
        return fields.modified;
    }

    /** Returns when the contents or the attributes last changed. Clients keep what they have cached until this moves. */
    public Instant changed() {
        return fields.changed;
    }

    @Override
    public boolean equals(@Nullable Object other) {
        return other instanceof FileAttributes that && fields.equals(that.fields);
    }

    @Override
    public int hashCode() {
        return fields.hashCode();
    }

    @Override
    public String toString() {
        return fields.type + " " + Long.toUnsignedString(fileId()) + ", mode " + Integer.toOctalString(mode()) + ", "
                + size() + " bytes";
    }

    private record Fields(
            FileType type,
            long fileId,
            int mode,
            int links,
            int uid,
            int gid,
            long size,
            long usedBytes,
            int major,
            int minor,
            Instant accessed,
            Instant modified,
            Instant changed) {}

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
            return new FileAttributes(new Fields(
                    type, fileId, mode, links, uid, gid, size, usedBytes, major, minor, accessed, modified, changed));
        }
    }
}
