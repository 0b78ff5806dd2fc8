package dev.verbena.nfs.client;

import dev.verbena.common.PosixAcl;
import dev.verbena.nfs.AclType;
import dev.verbena.nfs.FileAttributes;
import dev.verbena.nfs.NfsException;
import dev.verbena.nfs.NfsStatus;
import dev.verbena.nfs.files.Statuses;
import dev.verbena.nfs.rpc.RpcRequest;
import dev.verbena.nfs.v3.AclTypes;
import dev.verbena.nfs.v3.Nfs3Types;
import dev.verbena.nfs.xdr.XdrException;
import dev.verbena.nfs.xdr.XdrReader;
import java.io.IOException;
import java.util.Optional;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** Reads and sets POSIX ACLs through the NFSACL program, on the connection of NFS. */
final class RemoteAcls {
    private RemoteAcls() {}

    /** A server or a file system without ACLs has none to tell. */
    static byte[] get(Nfs3Caller calls, RemoteNode file, AclType type) throws IOException {
        PosixAcl acl = Statuses.nullOn(NfsStatus.NOT_SUPPORTED, () -> fetch(calls, file, type));
        // A server shows the mode as an access ACL if there is none.
        return acl == null || (type == AclType.ACCESS && acl.isMinimal()) ? new byte[0] : acl.encode();
    }

    /** A server that shows ACLs gives at least the mode's three entries. */
    static boolean areShown(Nfs3Caller calls, RemoteNode file) throws IOException {
        return Statuses.nullOn(NfsStatus.NOT_SUPPORTED, () -> fetch(calls, file, AclType.ACCESS)) != null;
    }

    private static @Nullable PosixAcl fetch(Nfs3Caller calls, RemoteNode file, AclType type) throws IOException {
        int mask = type == AclType.ACCESS
                ? AclTypes.ACCESS_ENTRIES | AclTypes.ACCESS_COUNT
                : AclTypes.DEFAULT_ENTRIES | AclTypes.DEFAULT_COUNT;
        Consumer<RpcRequest> arguments = request -> {
            request.replyLimit = 2 * AclTypes.MAX_ACL_BYTES + RpcRequest.SHORT_REPLY;
            request.head.putInt(mask);
        };
        return calls.callAcl(AclTypes.GETACL, file.handle(), null, arguments, (in, _) -> {
                    Nfs3Types.getOptional(in);
                    in.getInt();
                    PosixAcl access = getAcl(in);
                    return Optional.ofNullable(type == AclType.ACCESS ? access : getAcl(in));
                })
                .orElse(null);
    }

    private static @Nullable PosixAcl getAcl(XdrReader in) {
        try {
            return AclTypes.get(in);
        } catch (IllegalArgumentException e) {
            throw new XdrException(String.valueOf(e.getMessage()));
        }
    }

    /** Some servers replace both ACLs whatever the mask says, so a directory's other one is sent along, as Linux does. */
    static void set(Nfs3Caller calls, RemoteNode file, AclType type, byte[] attribute) throws IOException {
        PosixAcl given = PosixAcl.decode(attribute).orElse(null);
        if (given != null && given.entries().size() > AclTypes.MAX_ENTRIES) {
            throw new NfsException(NfsStatus.INVALID, "an ACL of over " + AclTypes.MAX_ENTRIES + " entries");
        }
        // What is read here must not change before it is sent back.
        ChangeScope scope = ChangeScope.attributes(file);
        calls.order.settleBefore(scope);
        FileAttributes now = file.attributes();
        if (type == AclType.DEFAULT && !now.isDirectory()) {
            throw new NfsException(NfsStatus.NOT_DIRECTORY);
        }
        PosixAcl access = type == AclType.ACCESS ? given : fetch(calls, file, AclType.ACCESS);
        PosixAcl inherited =
                type == AclType.DEFAULT ? given : now.isDirectory() ? fetch(calls, file, AclType.DEFAULT) : null;
        calls.callAcl(
                AclTypes.SETACL,
                file.handle(),
                scope,
                request -> {
                    request.head.putInt(AclTypes.ACCESS_ENTRIES | (now.isDirectory() ? AclTypes.DEFAULT_ENTRIES : 0));
                    PosixAcl explicit = access != null ? access : PosixAcl.ofMode(now.mode());
                    AclTypes.put(request.head, AclType.ACCESS, explicit, now.uid(), now.gid());
                    AclTypes.put(request.head, AclType.DEFAULT, inherited, now.uid(), now.gid());
                },
                (_, _) -> true);
    }
}
