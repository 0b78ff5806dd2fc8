package dev.verbena.nfs.v3;

import static dev.verbena.nfs.files.Statuses.failIf;

import dev.verbena.common.PosixAcl;
import dev.verbena.nfs.AclType;
import dev.verbena.nfs.FileAttributes;
import dev.verbena.nfs.NfsException;
import dev.verbena.nfs.NfsStatus;
import dev.verbena.nfs.Node;
import dev.verbena.nfs.files.AclAccess;
import java.io.IOException;
import java.util.EnumMap;
import java.util.Map;
import java.util.Optional;

/**
 * The procedures of NFSACL, whose messages are in {@link AclTypes}. With them an NFSv3 client can show and set ACLs, and knows to
 * leave its umask out where a default ACL applies.
 */
final class AclProcedures {
    private AclProcedures() {}

    static void get(CallContext call) throws IOException {
        byte[] handle = call.handle();
        int mask = call.in.getInt();
        Node node = call.open(handle);
        failIf((mask & ~AclTypes.WHOLE_MASK) != 0, NfsStatus.INVALID);
        FileAttributes file = node.attributes();
        PosixAcl access = (mask & (AclTypes.ACCESS_ENTRIES | AclTypes.ACCESS_COUNT)) == 0
                ? null
                : AclAccess.read(node, AclType.ACCESS).orElseGet(() -> PosixAcl.ofMode(file.mode()));
        PosixAcl inherited = (mask & (AclTypes.DEFAULT_ENTRIES | AclTypes.DEFAULT_COUNT)) == 0 || !file.isDirectory()
                ? null
                : AclAccess.read(node, AclType.DEFAULT).orElse(null);
        Nfs3Types.putOptional(call.out, file);
        call.out.putInt(mask);
        for (AclType type : AclType.values()) {
            PosixAcl acl = type == AclType.ACCESS ? access : inherited;
            failIf(acl != null && acl.entries().size() > AclTypes.MAX_ENTRIES, NfsStatus.NO_SPACE);
            if ((mask & entriesOf(type)) != 0) {
                AclTypes.put(call.out, type, acl, file.uid(), file.gid());
            } else {
                AclTypes.putCount(call.out, acl);
            }
        }
    }

    private static int entriesOf(AclType type) {
        return type == AclType.ACCESS ? AclTypes.ACCESS_ENTRIES : AclTypes.DEFAULT_ENTRIES;
    }

    static void set(CallContext call) throws IOException {
        byte[] handle = call.handle();
        int mask = call.in.getInt();
        Map<AclType, Optional<PosixAcl>> acls = new EnumMap<>(AclType.class);
        try {
            acls.put(AclType.ACCESS, Optional.ofNullable(AclTypes.get(call.in)));
            acls.put(AclType.DEFAULT, Optional.ofNullable(AclTypes.get(call.in)));
        } catch (IllegalArgumentException malformed) {
            throw new NfsException(NfsStatus.INVALID);
        }
        failIf((mask & ~AclTypes.WHOLE_MASK) != 0, NfsStatus.INVALID);
        acls.keySet().removeIf(type -> (mask & entriesOf(type)) == 0);
        Node node = call.open(handle);
        call.export.acls.change(call, node, acls);
        call.putAttributesOf(node);
    }
}
