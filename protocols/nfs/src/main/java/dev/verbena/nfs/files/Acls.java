package dev.verbena.nfs.files;

import dev.verbena.common.PosixAcl;
import dev.verbena.nfs.AclType;
import dev.verbena.nfs.AttributeChanges;
import dev.verbena.nfs.FileAttributes;
import dev.verbena.nfs.FileHandle;
import dev.verbena.nfs.FileType;
import dev.verbena.nfs.NfsException;
import dev.verbena.nfs.NfsStatus;
import dev.verbena.nfs.Node;
import dev.verbena.nfs.rpc.Credentials;
import java.io.IOException;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Optional;

/** Reading and changing POSIX ACLs, on a caller's behalf. Thread-safe. */
public final class Acls {
    private static final int MAX_AWAITING_MODE = 4096;
    private static final int PERMISSION_BITS = 0777;

    private final Export export;

    /** For each file that still waits for its first mode, the bits that its directory's default ACL allows. */
    private final LinkedHashMap<FileHandle, Integer> awaitingMode = new LinkedHashMap<>();

    Acls(Export export) {
        this.export = export;
    }

    public static Optional<PosixAcl> read(Node file, AclType type) throws IOException {
        return PosixAcl.decode(file.acl(type));
    }

    /** Replaces or removes ACLs, durably. */
    public void change(Credentials caller, Node node, Map<AclType, Optional<PosixAcl>> acls) throws IOException {
        try (Export.Held _ = export.lock(node, node)) {
            Change change = new Change();
            FileAttributes file = change.begin(export, node);
            export.requireWritable();
            Permissions.requireOwner(caller, file);
            if (file.type() == FileType.SYMBOLIC_LINK) {
                throw new NfsException(NfsStatus.NOT_SUPPORTED);
            }
            if (!file.isDirectory()
                    && acls.getOrDefault(AclType.DEFAULT, Optional.empty()).isPresent()) {
                throw new NfsException(NfsStatus.ACCESS_DENIED);
            }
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
            change.end(export, node);
        }
        export.flush(node);
    }

    /** An exclusive create can carry no mode. The SETATTR that follows has it, and the default ACL must cut that down. */
    void onCreatedWithoutMode(Node directory, Node file) throws IOException {
        Optional<PosixAcl> inherited = read(directory, AclType.DEFAULT);
        if (inherited.isPresent()) {
            synchronized (this) {
                awaitingMode.put(file.handle(), inherited.get().mode());
                if (awaitingMode.size() > MAX_AWAITING_MODE) {
                    awaitingMode.pollFirstEntry();
                }
            }
        }
    }

    /** Applies the default ACL to the first changes after an exclusive create, and leaves all others as they are. */
    synchronized AttributeChanges completeCreate(FileHandle file, AttributeChanges asked) {
        Integer allowed = awaitingMode.remove(file);
        return allowed == null || asked.mode().isEmpty()
                ? asked
                : asked.withMode(asked.mode().getAsInt() & (allowed | ~PERMISSION_BITS));
    }
}
