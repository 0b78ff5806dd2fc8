package dev.verbena.nfs.files;

import static dev.verbena.nfs.files.Statuses.failIf;

import dev.verbena.common.LockGuard;
import dev.verbena.common.PosixAcl;
import dev.verbena.common.Timeouts;
import dev.verbena.nfs.AclType;
import dev.verbena.nfs.AttributeChanges;
import dev.verbena.nfs.FileAttributes;
import dev.verbena.nfs.FileHandle;
import dev.verbena.nfs.FileType;
import dev.verbena.nfs.NfsStatus;
import dev.verbena.nfs.Node;
import dev.verbena.nfs.rpc.Credentials;
import java.io.IOException;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Optional;
import java.util.function.LongSupplier;

/** Reading and changing POSIX ACLs, on a caller's behalf. Thread-safe. */
public final class AclAccess {
    private static final int MAX_AWAITING_MODE = 4096;
    private static final int PERMISSION_BITS = 0777;

    private final Export export;

    private final LongSupplier clock;
    private final LinkedHashMap<FileHandle, Creation> awaitingMode = new LinkedHashMap<>();

    AclAccess(Export export, LongSupplier clock) {
        this.export = export;
        this.clock = clock;
    }

    public static Optional<PosixAcl> read(Node file, AclType type) throws IOException {
        return PosixAcl.decode(file.acl(type));
    }

    /** Replaces or removes ACLs, durably. */
    public void change(NfsCall call, Node node, Map<AclType, Optional<PosixAcl>> acls) throws IOException {
        Credentials caller = call.caller;
        WccData change = new WccData(call, node);
        try (LockGuard _ = export.lock(node, node)) {

            FileAttributes file = change.begin();
            export.requireWritable();
            failIf(!Permissions.owns(caller, file), NfsStatus.NOT_OWNER);
            failIf(file.type() == FileType.SYMBOLIC_LINK, NfsStatus.NOT_SUPPORTED);
            boolean setsDefault =
                    acls.getOrDefault(AclType.DEFAULT, Optional.empty()).isPresent();
            failIf(setsDefault && !file.isDirectory(), NfsStatus.ACCESS_DENIED);
            // As with chmod, an owner outside the file's group loses the set-group-ID bit.
            if (acls.containsKey(AclType.ACCESS)
                    && (file.mode() & Permissions.SET_GID) != 0
                    && !caller.isRoot()
                    && !caller.isIn(file.gid())) {
                node.change(AttributeChanges.none().withMode(file.mode() & ~Permissions.SET_GID));
            }
            for (Map.Entry<AclType, Optional<PosixAcl>> acl : acls.entrySet()) {
                node.setAcl(acl.getKey(), acl.getValue().map(PosixAcl::encode).orElse(new byte[0]));
            }
            change.end();
        }
        export.flush(node);
    }

    /** An exclusive create can carry no mode. The SETATTR that follows has it, and the default ACL must cut that down. */
    void onCreatedWithoutMode(Credentials caller, Node directory, Node file) throws IOException {
        Optional<PosixAcl> inherited = read(directory, AclType.DEFAULT);
        if (inherited.isPresent()) {
            synchronized (this) {
                awaitingMode.put(
                        file.handle(),
                        new Creation(caller.uid(), inherited.get().mode(), clock.getAsLong()));
                if (awaitingMode.size() > MAX_AWAITING_MODE) {
                    awaitingMode.pollFirstEntry();
                }
            }
        }
    }

    /** Applies the default ACL to the creator's first changes soon after an exclusive create, and to no others. */
    synchronized AttributeChanges completeCreate(Credentials caller, FileHandle file, AttributeChanges asked) {
        Creation made = awaitingMode.remove(file);
        if (made == null
                || made.uid != caller.uid()
                || clock.getAsLong() - made.at >= Timeouts.SILENCE_LIMIT.toNanos()
                || asked.mode().isEmpty()) {
            return asked;
        }
        return asked.withMode(asked.mode().getAsInt() & (made.allowed | ~PERMISSION_BITS));
    }

    /** A file that waits for its first mode, and the bits that its directory's default ACL allows. */
    private record Creation(int uid, int allowed, long at) {}
}
