package dev.verbena.nfs.files;

import static dev.verbena.nfs.files.Statuses.failIf;
import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.util.Objects.requireNonNull;

import dev.verbena.common.Counters;
import dev.verbena.common.LocalUser;
import dev.verbena.common.LockGuard;
import dev.verbena.common.Log;
import dev.verbena.nfs.FileAttributes;
import dev.verbena.nfs.FileHandle;
import dev.verbena.nfs.FileName;
import dev.verbena.nfs.FileType;
import dev.verbena.nfs.NfsException;
import dev.verbena.nfs.NfsStatus;
import dev.verbena.nfs.Node;
import dev.verbena.nfs.Volume;
import dev.verbena.nfs.rpc.Credentials;
import java.io.IOException;
import java.security.SecureRandom;
import java.util.Arrays;
import java.util.EnumSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.IntPredicate;
import java.util.function.IntUnaryOperator;
import java.util.function.LongSupplier;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** A volume as it is exported: the options that apply to it, and what its calls share. Thread-safe. */
public final class Export implements AutoCloseable {
    public static final int MAX_LINK_TARGET = 4095;

    /** What clients are told, which is ext4's limit. The volume has the last word. */
    public static final int MAX_LINKS = 65_000;

    /** The rights of the ACCESS procedure, which both versions number alike. */
    public static final int ACCESS_READ = 0x01;

    public static final int ACCESS_LOOKUP = 0x02;
    public static final int ACCESS_MODIFY = 0x04;
    public static final int ACCESS_EXTEND = 0x08;
    public static final int ACCESS_DELETE = 0x10;
    public static final int ACCESS_EXECUTE = 0x20;

    private static final int LOCKS = 256;

    /** A sync that fails so has not touched the disk. */
    private static final Set<NfsStatus> NEVER_BEGAN =
            EnumSet.of(NfsStatus.ACCESS_DENIED, NfsStatus.NOT_OWNER, NfsStatus.TRY_LATER, NfsStatus.STALE);

    public final Volume volume;
    public final Counters counters;
    public final ChangeAttributes versions = new ChangeAttributes();
    public final FileAccess contents = new FileAccess(this);
    public final DirectoryAccess directories = new DirectoryAccess(this);

    public final AclAccess acls;
    public final OpenFiles openFiles;
    public final CachedReads cachedReads;

    final UnstableWrites unstable;

    private final @Nullable LocalUsers localUsers;
    private final boolean readOnly;
    private final boolean squashRoot;
    private final ReentrantLock[] locks = new ReentrantLock[LOCKS];
    private final AtomicLong verifier = new AtomicLong(new SecureRandom().nextLong());

    public Export(
            Volume volume,
            boolean readOnly,
            boolean squashRoot,
            FileLimits limits,
            Counters counters,
            LongSupplier clock) {
        acls = new AclAccess(this, clock);
        openFiles = new OpenFiles(limits.opened(), this::onUnlinked);
        unstable = new UnstableWrites(this, limits.uncommitted(), clock);
        cachedReads = new CachedReads(this, limits.uncommitted());
        this.volume = volume;
        localUsers = volume instanceof LocalVolume local ? new LocalUsers(local, directories) : null;
        this.readOnly = readOnly;
        this.squashRoot = squashRoot;
        this.counters = counters;
        Arrays.setAll(locks, _ -> new ReentrantLock());
    }

    /** Returns whom a caller counts as. An ID of -1 would mean "leave as it is" to the system. */
    public Credentials identify(Credentials claimed) {
        IntUnaryOperator map = id -> id == -1 || (squashRoot && id == 0) ? Credentials.NOBODY : id;
        return new Credentials(
                map.applyAsInt(claimed.uid()),
                map.applyAsInt(claimed.gid()),
                claimed.groups().stream().map(map::applyAsInt).toList(),
                claimed.localUser(),
                claimed.localPeer());
    }

    public static FileHandle handleOf(byte[] bytes) throws NfsException {
        failIf(bytes.length == 0 || bytes.length > FileHandle.MAX_BYTES, NfsStatus.BAD_HANDLE);
        return FileHandle.fromBytes(bytes);
    }

    /** Returns the names with a slash before each, or just a slash. */
    public static byte[] pathOf(List<FileName> names) {
        return names.stream()
                .map(name -> new String(name.toBytes(), ISO_8859_1))
                .collect(Collectors.joining("/", "/", ""))
                .getBytes(ISO_8859_1);
    }

    public Node root(Credentials caller) throws IOException {
        return admit(caller, volume.root(), NfsStatus.ACCESS_DENIED);
    }

    /** Finds a file that is in the export, and within the caller's reach. */
    public Node open(Credentials caller, FileHandle handle) throws IOException {
        // "Stale" tells nothing of the file, and makes a client that knows another name for it look that up again.
        return admit(caller, volume.open(handle), NfsStatus.STALE);
    }

    private Node admit(Credentials caller, Node node, NfsStatus refusal) throws IOException {
        LocalUser user = caller.localUser();
        return user == null ? node : requireNonNull(localUsers).admit(caller, user, node, refusal);
    }

    /** Prepares a node that a caller has rightly come to for that caller's permission checks, and returns it. */
    public Node forCaller(Credentials caller, Node node) {
        LocalUser user = caller.localUser();
        if (user != null) {
            requireNonNull(localUsers).onReached(user, node);
        }
        return node;
    }

    /** Finds a file for someone who has it open, even if it has been removed or has left the export since. */
    public Node reopen(FileHandle handle) throws IOException {
        Node kept = openFiles.open(handle);
        return kept != null ? kept : volume.open(handle);
    }

    /** Frees the blocks of a file that has lost a name or been closed, if nobody can reach it now. */
    void onUnlinked(Node file) {
        FileHandle handle = file.handle();
        cachedReads.forget(handle);
        if (unstable.contains(handle) && !openFiles.contains(handle)) {
            FileAttributes attributes = attributesIfAny(file);
            if (attributes != null && attributes.links() == 0) {
                unstable.discard(handle);
            }
        }
    }

    /** Lets go of the files that are no longer needed. It may block. Call it every second or so. */
    public void sweep() {
        cachedReads.forgetAll();
        openFiles.closeReleased();
        unstable.flushIdle();
    }

    public int uncommittedFiles() {
        return unstable.size();
    }

    public static @Nullable FileAttributes attributesIfAny(@Nullable Node node) {
        try {
            return node == null ? null : node.attributes();
        } catch (IOException e) {
            return null;
        }
    }

    /** Returns the status for a failure, and logs one that the volume gave no status. */
    public static NfsStatus statusOf(Exception failure) {
        if (failure instanceof NfsException known) {
            return known.status();
        }
        Log.warn("the volume failed", failure);
        return failure instanceof IOException ? NfsStatus.IO_ERROR : NfsStatus.SERVER_FAULT;
    }

    /** Returns the rights that apply to this type of file. */
    public static int applicableRights(FileAttributes file) {
        return ACCESS_READ
                | ACCESS_MODIFY
                | ACCESS_EXTEND
                | (file.isDirectory() ? ACCESS_LOOKUP | ACCESS_DELETE : ACCESS_EXECUTE);
    }

    public int rights(Credentials caller, Node node, FileAttributes file) throws IOException {
        IntPredicate may = Permissions.of(caller, node, file);
        int toChange = Permissions.WRITE | (file.isDirectory() ? Permissions.EXECUTE : 0);
        // Writing to a device or a pipe does not touch the volume.
        boolean frozen = readOnly
                && (file.isDirectory() || file.type() == FileType.REGULAR || file.type() == FileType.SYMBOLIC_LINK);
        int rights = (may.test(Permissions.READ) ? ACCESS_READ : 0)
                | (may.test(Permissions.EXECUTE) ? ACCESS_LOOKUP | ACCESS_EXECUTE : 0)
                | (!frozen && may.test(toChange) ? ACCESS_MODIFY | ACCESS_EXTEND | ACCESS_DELETE : 0);
        return rights & applicableRights(file);
    }

    public void requireWritable() throws NfsException {
        failIf(readOnly, NfsStatus.READ_ONLY);
    }

    /** Returns a number that changes whenever data that was not yet durable may have been lost. */
    public long writeVerifier() {
        return verifier.get();
    }

    void flush(Node node) throws IOException {
        try {
            node.flush();
            counters.increment("flushes");
        } catch (IOException | RuntimeException e) {
            // The system reports a failed write-back once. Other clients learn of it by the verifier, and write again.
            if (!(e instanceof NfsException refusal) || !NEVER_BEGAN.contains(refusal.status())) {
                verifier.incrementAndGet();
            }
            throw e;
        }
    }

    /** Keeps other calls from changing one or two files. */
    LockGuard lock(Node one, Node other) {
        int first = stripeOf(one);
        int second = stripeOf(other);
        ReentrantLock lower = locks[Math.min(first, second)];
        ReentrantLock higher = locks[Math.max(first, second)];
        lower.lock();
        higher.lock();
        return () -> {
            higher.unlock();
            lower.unlock();
        };
    }

    private static int stripeOf(Node node) {
        return Math.floorMod(node.handle().hashCode(), LOCKS);
    }

    /** Closes the files that it keeps. No call may be running. */
    @Override
    public void close() {
        cachedReads.forgetAll();
        unstable.close();
        openFiles.close();
    }
}
