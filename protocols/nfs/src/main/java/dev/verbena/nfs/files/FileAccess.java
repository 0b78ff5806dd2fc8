package dev.verbena.nfs.files;

import static dev.verbena.nfs.files.Statuses.failIf;
import static dev.verbena.nfs.files.Statuses.requireType;

import dev.verbena.common.LockGuard;
import dev.verbena.nfs.AttributeChanges;
import dev.verbena.nfs.FileAttributes;
import dev.verbena.nfs.FileType;
import dev.verbena.nfs.NfsException;
import dev.verbena.nfs.NfsStatus;
import dev.verbena.nfs.Node;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.time.Instant;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** Reading and changing one file, on a caller's behalf. */
public record FileAccess(Export export) {

    /**
     * Returns how many bytes it read.
     *
     * @param opened whether the caller's right was checked when it opened the file
     * @param offset unsigned
     */
    public int read(NfsCall call, boolean opened, Node node, long offset, MemorySegment target) throws IOException {
        FileAttributes file = node.attributes();
        requireType(file.type(), FileType.REGULAR);
        if (!opened) {
            Permissions.requireForData(call.caller, node, file, Permissions.READ);
        }
        int count = offset < 0 || offset >= file.size()
                ? 0
                : (int) node.read(offset, target.asSlice(0, Math.min(target.byteSize(), Long.MAX_VALUE - offset)));
        export.counters.add("bytes_read", count);
        if (count > 0 && call.caller.localUser() == null) {
            export.cachedReads.onRead(node, file);
        }
        return count;
    }

    public byte[] readLink(Node node) throws IOException {
        failIf(node.attributes().type() != FileType.SYMBOLIC_LINK, NfsStatus.INVALID);
        return node.readLink();
    }

    /**
     * Writes as {@link #read} reads.
     *
     * @param stable whether it must be durable on return, and not only after {@link #commit}
     */
    public WccData write(NfsCall call, boolean opened, Node node, long offset, MemorySegment data, boolean stable)
            throws IOException {
        WccData change = new WccData(call, node);
        try (LockGuard _ = export.lock(node, node)) {
            FileAttributes file = change.begin();
            requireType(file.type(), FileType.REGULAR);
            export.requireWritable();
            if (!opened) {
                Permissions.requireForData(call.caller, node, file, Permissions.WRITE);
            }
            failIf(offset < 0 || offset + data.byteSize() < 0, NfsStatus.FILE_TOO_LARGE);
            if (data.byteSize() == 0) {
                change.endUnchanged();
            } else {
                if (!call.caller.isRoot() && Permissions.modeAfterWrite(file) != file.mode()) {
                    node.change(AttributeChanges.none().withMode(Permissions.modeAfterWrite(file)));
                }
                if (stable) {
                    node.write(offset, data);
                } else {
                    export.unstable.write(node.handle(), offset, data);
                }
                change.end();
            }
        }
        export.counters.add("bytes_written", data.byteSize());
        if (stable) {
            export.flush(node);
        } else {
            export.unstable.flushExcess();
        }
        return change;
    }

    public void commit(Node node) throws IOException {
        requireType(node.attributes().type(), FileType.REGULAR);
        export.unstable.commit(node);
    }

    /**
     * Changes attributes, durably.
     *
     * @param opened whether the caller opened the file for writing
     * @param ifChangedAt what the time of the last change must be, or null
     */
    public WccData change(
            NfsCall call, boolean opened, Node node, AttributeChanges asked, @Nullable Predicate<Instant> ifChangedAt)
            throws IOException {
        WccData change = new WccData(call, node);
        try (LockGuard _ = export.lock(node, node)) {
            FileAttributes file = change.begin();
            export.requireWritable();
            failIf(ifChangedAt != null && !ifChangedAt.test(file.changed()), NfsStatus.CHANGED_MEANWHILE);
            requireSensible(file.type(), asked);
            if (asked.isEmpty()) {
                change.endUnchanged();
                return change;
            }
            node.change(export.acls.completeCreate(
                    call.caller, node.handle(), Permissions.vet(call.caller, opened, node, file, asked)));
            change.end();
        }
        export.flush(node);
        return change;
    }

    static void requireSensible(FileType type, AttributeChanges asked) throws NfsException {
        if (asked.size().isPresent()) {
            requireType(type, FileType.REGULAR);
        }
        failIf(asked.size().orElse(0) < 0, NfsStatus.FILE_TOO_LARGE);
        failIf(asked.uid().orElse(0) == -1 || asked.gid().orElse(0) == -1, NfsStatus.INVALID);
    }
}
