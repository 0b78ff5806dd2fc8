package dev.verbena.nfs.files;

import dev.verbena.common.LockGuard;
import dev.verbena.nfs.AttributeChanges;
import dev.verbena.nfs.FileAttributes;
import dev.verbena.nfs.FileType;
import dev.verbena.nfs.NfsException;
import dev.verbena.nfs.NfsStatus;
import dev.verbena.nfs.Node;
import dev.verbena.nfs.rpc.Credentials;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.time.Instant;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** Reading and changing one file, on a caller's behalf. */
public record FileAccess(Export export) {

    public static void requireRegular(FileAttributes file) throws NfsException {
        if (file.type() != FileType.REGULAR) {
            throw new NfsException(file.isDirectory() ? NfsStatus.IS_DIRECTORY : NfsStatus.INVALID);
        }
    }

    /**
     * Returns how many bytes it read.
     *
     * @param opened whether the caller's right was checked when it opened the file
     * @param offset unsigned
     */
    public int read(Credentials caller, boolean opened, Node node, long offset, MemorySegment target)
            throws IOException {
        FileAttributes file = node.attributes();
        requireRegular(file);
        if (!opened) {
            Permissions.requireForData(caller, node, file, Permissions.READ);
        }
        int count = offset < 0 || offset >= file.size()
                ? 0
                : (int) node.read(offset, target.asSlice(0, Math.min(target.byteSize(), Long.MAX_VALUE - offset)));
        export.counters.add("bytes_read", count);
        if (count > 0 && caller.localUser() == null) {
            export.cachedReads.onRead(node, file);
        }
        return count;
    }

    public byte[] readLink(Node node) throws IOException {
        if (node.attributes().type() != FileType.SYMBOLIC_LINK) {
            throw new NfsException(NfsStatus.INVALID);
        }
        return node.readLink();
    }

    /**
     * Writes as {@link #read} reads.
     *
     * @param stable whether it must be durable on return, and not only after {@link #commit}
     */
    public void write(
            Credentials caller,
            boolean opened,
            Node node,
            long offset,
            MemorySegment data,
            boolean stable,
            WccData change)
            throws IOException {
        try (LockGuard _ = export.lock(node, node)) {
            FileAttributes file = change.begin(export, node);
            requireRegular(file);
            export.requireWritable();
            if (!opened) {
                Permissions.requireForData(caller, node, file, Permissions.WRITE);
            }
            if (offset < 0 || offset + data.byteSize() < 0) {
                throw new NfsException(NfsStatus.FILE_TOO_LARGE);
            }
            if (data.byteSize() == 0) {
                change.endUnchanged();
            } else {
                if (!caller.isRoot() && Permissions.modeAfterWrite(file) != file.mode()) {
                    node.change(AttributeChanges.none().withMode(Permissions.modeAfterWrite(file)));
                }
                if (stable) {
                    node.write(offset, data);
                } else {
                    export.unstable.write(node.handle(), offset, data);
                }
                change.end(export, node);
            }
        }
        export.counters.add("bytes_written", data.byteSize());
        if (stable) {
            export.flush(node);
        } else {
            export.unstable.flushExcess();
        }
    }

    public void commit(Node node) throws IOException {
        requireRegular(node.attributes());
        export.unstable.commit(node);
    }

    /**
     * Changes attributes, durably.
     *
     * @param opened whether the caller opened the file for writing
     * @param ifChangedAt what the time of the last change must be, or null
     */
    public void change(
            Credentials caller,
            boolean opened,
            Node node,
            AttributeChanges asked,
            @Nullable Predicate<Instant> ifChangedAt,
            WccData change)
            throws IOException {
        try (LockGuard _ = export.lock(node, node)) {
            FileAttributes file = change.begin(export, node);
            export.requireWritable();
            if (ifChangedAt != null && !ifChangedAt.test(file.changed())) {
                throw new NfsException(NfsStatus.CHANGED_MEANWHILE);
            }
            requireSensible(file.type(), asked);
            if (asked.isEmpty()) {
                change.endUnchanged();
                return;
            }
            node.change(export.acls.completeCreate(
                    caller, node.handle(), Permissions.vet(caller, opened, node, file, asked)));
            change.end(export, node);
        }
        export.flush(node);
    }

    static void requireSensible(FileType type, AttributeChanges asked) throws NfsException {
        if (asked.size().isPresent() && type != FileType.REGULAR) {
            throw new NfsException(type == FileType.DIRECTORY ? NfsStatus.IS_DIRECTORY : NfsStatus.INVALID);
        }
        if (asked.size().orElse(0) < 0) {
            throw new NfsException(NfsStatus.FILE_TOO_LARGE);
        }
        if (asked.uid().orElse(0) == -1 || asked.gid().orElse(0) == -1) {
            throw new NfsException(NfsStatus.INVALID);
        }
    }
}
