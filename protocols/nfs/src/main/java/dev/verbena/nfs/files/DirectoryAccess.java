package dev.verbena.nfs.files;

import static dev.verbena.nfs.files.Statuses.failIf;
import static dev.verbena.nfs.files.Statuses.requireType;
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
        requireType(directory.type(), FileType.DIRECTORY);
        IntPredicate may = Permissions.of(caller, node, directory);
        Permissions.require(may.test(wanted));
        return may;
    }

    /** Returns whether the caller may change its entries. That refusal comes after those of a missing entry. */
    private boolean beginChange(Credentials caller, Entry entry) throws IOException {
        IntPredicate may = require(caller, entry.directory, entry.change.begin(), Permissions.EXECUTE);
        export.requireWritable();
        return may.test(TO_CHANGE);
    }

    public Node lookUp(Credentials caller, Node directory, FileName name) throws IOException {
        require(caller, directory, directory.attributes(), Permissions.EXECUTE);
        return directory.lookUp(name);
    }

    /** Looks an entry up, and notes the directory as it was. */
    public Node lookUp(Credentials caller, Entry entry) throws IOException {
        require(caller, entry.directory, entry.change.begin(), Permissions.EXECUTE);
        entry.change.endUnchanged();
        return entry.directory.lookUp(entry.name);
    }

    /** Lists with the cookies of the wire, which stay below 2^63 because Linux uses them as offsets. */
    public static boolean list(Node directory, long cookie, Node.Visitor visitor) throws IOException {
        failIf(cookie < 0, NfsStatus.BAD_COOKIE);
        return directory.list(
                cookie == Long.MAX_VALUE ? cookie : Math.max(0, cookie - RESERVED_COOKIES),
                (name, fileId, own) -> visitor.visit(
                        name, fileId, Math.min(own, Long.MAX_VALUE - RESERVED_COOKIES) + RESERVED_COOKIES));
    }

    /** Returns the entry, or null if there is none. */
    private static @Nullable Node find(Entry entry) throws IOException {
        return Statuses.nullOn(NfsStatus.NO_SUCH_FILE, () -> entry.directory.lookUp(entry.name));
    }

    /**
     * Creates a file.
     *
     * @param acceptable says whether a file that has the name already will do
     */
    public Created create(Credentials caller, Entry entry, NewFile asked, Predicate<FileAttributes> acceptable)
            throws IOException {
        Node directory = entry.directory;
        Created created;
        try (LockGuard _ = export.lock(directory, directory)) {
            FileAttributes parent = entry.change.begin();
            IntPredicate may = require(caller, directory, parent, Permissions.EXECUTE);
            Node existing = find(entry);
            if (existing == null) {
                export.requireWritable();
                Permissions.require(may.test(TO_CHANGE));
                requireSensible(asked);
                created = new Created(directory.create(entry.name, Permissions.vet(caller, parent, asked)), true);
                entry.change.end();
            } else {
                created = new Created(existing, false);
                entry.change.endUnchanged();
            }
        }
        try {
            failIf(!created.isNew && !acceptable.test(created.node.attributes()), NfsStatus.EXISTS);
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
        failIf(target.length > Export.MAX_LINK_TARGET, NfsStatus.NAME_TOO_LONG);
        failIf(
                file.type() == FileType.SYMBOLIC_LINK
                        && (target.length == 0 || new String(target, ISO_8859_1).indexOf(0) >= 0),
                NfsStatus.INVALID);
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

    public void link(Credentials caller, Entry entry, Node file) throws IOException {
        Node directory = entry.directory;
        try (LockGuard _ = export.lock(directory, file)) {
            Permissions.require(beginChange(caller, entry));
            FileAttributes linked = file.attributes();
            failIf(linked.isDirectory(), NfsStatus.IS_DIRECTORY);
            Permissions.requireToLink(caller, file, linked);
            directory.link(entry.name, file);
            entry.change.end();
        }
        export.flush(directory);
    }

    public void remove(Credentials caller, Entry entry, Predicate<FileAttributes> isRightType) throws IOException {
        Node directory = entry.directory;
        try (LockGuard _ = export.lock(directory, directory)) {
            boolean mayChange = beginChange(caller, entry);
            try (Node node = directory.lookUp(entry.name)) {
                FileAttributes removed = node.attributes();
                Permissions.require(mayChange);
                Permissions.requireToRemove(caller, entry.change.attributesBefore(), removed);
                failIf(
                        !isRightType.test(removed),
                        removed.isDirectory() ? NfsStatus.IS_DIRECTORY : NfsStatus.NOT_DIRECTORY);
                directory.remove(entry.name);
                export.onUnlinked(node);
            }
            entry.change.end();
        }
        export.flush(directory);
    }

    public void rename(Credentials caller, Entry from, Entry to) throws IOException {
        boolean moves = !from.directory.handle().equals(to.directory.handle());
        try (LockGuard _ = export.lock(from.directory, to.directory)) {
            boolean mayTake = beginChange(caller, from);
            boolean mayPut = beginChange(caller, to);
            try (Node node = from.directory.lookUp(from.name);
                    Node replaced = find(to)) {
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
            from.change.end();
            to.change.end();
        }
        export.flush(to.directory);
        if (moves) {
            export.flush(from.directory);
        }
    }

    /** A file that a create made or found, which the caller closes. */
    public record Created(Node node, boolean isNew) {}

    /** A name in a directory, and what the call does to that directory. */
    public record Entry(Node directory, FileName name, WccData change) {
        public Entry(NfsCall call, Node directory, FileName name) {
            this(directory, name, new WccData(call, directory));
        }
    }
}
