package dev.verbena.nfs.files;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import dev.verbena.common.Closer;
import dev.verbena.common.LockGuard;
import dev.verbena.nfs.AttributeChanges;
import dev.verbena.nfs.FileAttributes;
import dev.verbena.nfs.FileName;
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
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** Reading and changing directories, on a caller's behalf. Each change is durable when its method returns (RFC 1813, 4.7). */
public record DirectoryAccess(Export export) {
    /** NFSv3 gives the cookies 1 and 2 to "." and "..", and NFSv4 reserves them. */
    public static final long RESERVED_COOKIES = 2;

    /** A longer answer would hold a disk thread for longer, and save little. */
    public static final int MAX_LISTING_BYTES = 256 * 1024;

    private static final long VERIFIER_HALF = 0x7FFF_FFFF;

    private static final int TO_CHANGE = Permissions.WRITE | Permissions.EXECUTE;

    /** Requires a directory and these rights to it. Returns the test for further ones. */
    public static IntPredicate require(Credentials caller, Node node, FileAttributes directory, int wanted)
            throws IOException {
        if (!directory.isDirectory()) {
            throw new NfsException(NfsStatus.NOT_DIRECTORY);
        }
        IntPredicate may = Permissions.of(caller, node, directory);
        Permissions.require(may.test(wanted));
        return may;
    }

    /** Returns whether the caller may change its entries. That refusal comes after those of a missing entry. */
    private boolean beginChange(Credentials caller, Node directory, WccData change) throws IOException {
        IntPredicate may = require(caller, directory, change.begin(export, directory), Permissions.EXECUTE);
        export.requireWritable();
        return may.test(TO_CHANGE);
    }

    public Node lookUp(Credentials caller, Node directory, FileName name) throws IOException {
        require(caller, directory, directory.attributes(), Permissions.EXECUTE);
        return directory.lookUp(name);
    }

    /** Looks an entry up, and notes the directory as it was. */
    public Node lookUp(Credentials caller, Node directory, FileName name, WccData unchanged) throws IOException {
        require(caller, directory, unchanged.begin(export, directory), Permissions.EXECUTE);
        unchanged.endUnchanged();
        return directory.lookUp(name);
    }

    public Node parent(Credentials caller, Node directory) throws IOException {
        require(caller, directory, directory.attributes(), Permissions.EXECUTE);
        return directory.parent();
    }

    /** Lists with the cookies of the wire, which stay below 2^63 because Linux uses them as offsets. */
    public static boolean list(Node directory, long cookie, Node.Visitor visitor) throws IOException {
        if (cookie < 0) {
            throw new NfsException(NfsStatus.BAD_COOKIE);
        }
        return directory.list(
                cookie == Long.MAX_VALUE ? cookie : Math.max(0, cookie - RESERVED_COOKIES),
                (name, fileId, own) -> visitor.visit(
                        name, fileId, Math.min(own, Long.MAX_VALUE - RESERVED_COOKIES) + RESERVED_COOKIES));
    }

    /** Returns the entry, or null if there is none. */
    private static @Nullable Node find(Node directory, FileName name) throws IOException {
        return Statuses.nullOn(NfsStatus.NO_SUCH_FILE, () -> directory.lookUp(name));
    }

    /**
     * Creates a file.
     *
     * @param acceptable says whether a file that has the name already will do
     */
    public Created create(
            Credentials caller,
            Node directory,
            FileName name,
            NewFile asked,
            Predicate<FileAttributes> acceptable,
            WccData change)
            throws IOException {
        Created created;
        try (LockGuard _ = export.lock(directory, directory)) {
            FileAttributes parent = change.begin(export, directory);
            IntPredicate may = require(caller, directory, parent, Permissions.EXECUTE);
            Node existing = find(directory, name);
            if (existing == null) {
                export.requireWritable();
                Permissions.require(may.test(TO_CHANGE));
                requireSensible(asked);
                created = new Created(directory.create(name, Permissions.vet(caller, parent, asked)), true);
                change.end(export, directory);
            } else {
                created = new Created(existing, false);
                change.endUnchanged();
            }
        }
        try {
            if (!created.isNew && !acceptable.test(created.node.attributes())) {
                throw new NfsException(NfsStatus.EXISTS);
            }
            if (created.isNew
                    && asked.attributes().mode().isEmpty()
                    && asked.attributes().modified().isPresent()) {
                export.acls.onCreatedWithoutMode(caller, directory, created.node);
            }
            // A stamped file that was there may come from a call that was cut short.
            if (created.isNew || asked.attributes().modified().isPresent()) {
                export.flush(created.node);
                export.flush(directory);
            }
            return created;
        } catch (IOException | RuntimeException e) {
            Closer.closeOrWarn(created.node);
            throw e;
        }
    }

    private static void requireSensible(NewFile file) throws NfsException {
        FileAccess.requireSensible(file.type(), file.attributes());
        byte[] target = file.target();
        if (target.length > Export.MAX_LINK_TARGET) {
            throw new NfsException(NfsStatus.NAME_TOO_LONG);
        }
        if (file.type() == FileType.SYMBOLIC_LINK
                && (target.length == 0 || new String(target, ISO_8859_1).indexOf(0) >= 0)) {
            throw new NfsException(NfsStatus.INVALID);
        }
    }

    /** Keeps the verifier of an exclusive create in the two times, in 31 bits each, which every file system can store. */
    public static AttributeChanges stamped(AttributeChanges attributes, long verifier) {
        return attributes
                .withAccessed(Instant.ofEpochSecond(verifier & VERIFIER_HALF))
                .withModified(Instant.ofEpochSecond(verifier >>> Integer.SIZE & VERIFIER_HALF));
    }

    public static boolean isStamped(FileAttributes file, long verifier, long size) {
        AttributeChanges stamp = stamped(AttributeChanges.none(), verifier);
        return file.type() == FileType.REGULAR
                && file.size() == size
                && stamp.accessed().equals(Optional.of(file.accessed()))
                && stamp.modified().equals(Optional.of(file.modified()));
    }

    public void link(Credentials caller, Node directory, FileName name, Node file, WccData change) throws IOException {
        try (LockGuard _ = export.lock(directory, file)) {
            Permissions.require(beginChange(caller, directory, change));
            FileAttributes linked = file.attributes();
            if (linked.isDirectory()) {
                throw new NfsException(NfsStatus.IS_DIRECTORY);
            }
            Permissions.requireToLink(caller, file, linked);
            directory.link(name, file);
            change.end(export, directory);
        }
        export.flush(directory);
    }

    /** Removes an entry, if {@code check} has nothing against it. */
    public void remove(Credentials caller, Node directory, FileName name, Check check, WccData change)
            throws IOException {
        try (LockGuard _ = export.lock(directory, directory)) {
            boolean mayChange = beginChange(caller, directory, change);
            try (Node entry = directory.lookUp(name)) {
                FileAttributes removed = entry.attributes();
                Permissions.require(mayChange);
                Permissions.requireToRemove(caller, change.attributesBefore(), removed);
                check.accept(removed);
                directory.remove(name);
                export.onUnlinked(entry);
            }
            change.end(export, directory);
        }
        export.flush(directory);
    }

    public void rename(Credentials caller, Entry from, Entry to) throws IOException {
        boolean moves = !from.directory.handle().equals(to.directory.handle());
        try (LockGuard _ = export.lock(from.directory, to.directory)) {
            boolean mayTake = beginChange(caller, from.directory, from.change);
            boolean mayPut = beginChange(caller, to.directory, to.change);
            try (Node node = from.directory.lookUp(from.name);
                    Node replaced = find(to.directory, to.name)) {
                if (replaced != null && replaced.handle().equals(node.handle())) {
                    // Two names of one file: nothing happens (RFC 1813, 3.3.14; RFC 8881, 18.26.3).
                    from.change.endUnchanged();
                    to.change.endUnchanged();
                    return;
                }
                FileAttributes moved = node.attributes();
                Permissions.require(mayTake && mayPut);
                Permissions.requireToRemove(caller, from.change.attributesBefore(), moved);
                if (replaced != null) {
                    Permissions.requireToRemove(caller, to.change.attributesBefore(), replaced.attributes());
                }
                if (moves && moved.isDirectory()) {
                    // Its ".." changes.
                    Permissions.require(caller, node, moved, Permissions.WRITE);
                }
                from.directory.rename(from.name, to.directory, to.name);
                if (replaced != null) {
                    export.onUnlinked(replaced);
                }
            }
            from.change.end(export, from.directory);
            to.change.end(export, to.directory);
        }
        export.flush(to.directory);
        if (moves) {
            export.flush(from.directory);
        }
    }

    /** A file that a create made or found, which the caller closes. */
    public record Created(Node node, boolean isNew) {}

    /** One side of a rename. */
    public record Entry(Node directory, FileName name, WccData change) {}

    /** Refuses a file by throwing. */
    public interface Check {
        void accept(FileAttributes file) throws NfsException;
    }
}
