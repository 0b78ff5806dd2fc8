package dev.verbena.nfs.client;

import dev.verbena.common.PosixAcl;
import dev.verbena.nfs.AclType;
import dev.verbena.nfs.FileAttributes;
import dev.verbena.nfs.NfsException;
import dev.verbena.nfs.NfsStatus;
import dev.verbena.nfs.files.Statuses;
import dev.verbena.nfs.rpc.CallRefusedException;
import dev.verbena.nfs.rpc.RpcRequest;
import dev.verbena.nfs.v3.AclTypes;
import dev.verbena.nfs.v3.Nfs3Types;
import dev.verbena.nfs.xdr.XdrException;
import dev.verbena.nfs.xdr.XdrReader;
import java.io.IOException;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Reads and sets POSIX ACLs through the NFSACL program, on the connection of NFS. */
public record RemoteAcls(RemoteNode file) {
    /** A server or a file system without ACLs has none to tell. */
    byte[] get(AclType type) throws IOException {
        PosixAcl acl = Statuses.nullOn(NfsStatus.NOT_SUPPORTED, () -> fetch(type));
        // A server shows the mode as an access ACL if there is none.
        return acl == null || (type == AclType.ACCESS && acl.isMinimal()) ? new byte[0] : acl.encode();
    }

    /** A server that shows ACLs gives at least the mode's three entries. */
    public boolean areShown() throws IOException {
        return Statuses.nullOn(NfsStatus.NOT_SUPPORTED, () -> fetch(AclType.ACCESS)) != null;
    }

    /** A server without the program counts as {@link NfsStatus#NOT_SUPPORTED}. */
    private <T> T call(
            int procedure, @Nullable ChangeScope scope, Consumer<RpcRequest> arguments, Nfs3Caller.Decoder<T> decoder)
            throws IOException {
        Nfs3Caller calls = file.remote.calls;
        Supplier<RpcRequest> blank =
                () -> calls.rpc.request(AclTypes.PROGRAM, AclTypes.VERSION, procedure, RpcRequest.MAX_HEAD);
        try {
            return calls.call(calls.sender(blank, file.handle(), arguments), scope, decoder);
        } catch (CallRefusedException e) {
            throw e.kind == CallRefusedException.Kind.UNAVAILABLE
                    ? new NfsException(NfsStatus.NOT_SUPPORTED, "ACLs")
                    : e;
        }
    }

    private @Nullable PosixAcl fetch(AclType type) throws IOException {
        int mask = type == AclType.ACCESS
                ? AclTypes.ACCESS_ENTRIES | AclTypes.ACCESS_COUNT
                : AclTypes.DEFAULT_ENTRIES | AclTypes.DEFAULT_COUNT;
        Consumer<RpcRequest> arguments = request -> {
            request.replyLimit = 2 * AclTypes.MAX_ACL_BYTES + RpcRequest.SHORT_REPLY;
            request.head.putInt(mask);
        };
        return call(AclTypes.GETACL, null, arguments, (in, _) -> {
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
    void set(AclType type, byte[] attribute) throws IOException {
        PosixAcl given = PosixAcl.decode(attribute).orElse(null);
        if (given != null && given.entries().size() > AclTypes.MAX_ENTRIES) {
            throw new NfsException(NfsStatus.INVALID, "an ACL of over " + AclTypes.MAX_ENTRIES + " entries");
        }
        // What is read here must not change before it is sent back.
        ChangeScope scope = ChangeScope.attributes(file);
        file.remote.calls.order.settleBefore(scope);
        FileAttributes now = file.attributes();
        if (type == AclType.DEFAULT && !now.isDirectory()) {
            throw new NfsException(NfsStatus.NOT_DIRECTORY);
        }
        PosixAcl access = type == AclType.ACCESS ? given : fetch(AclType.ACCESS);
        PosixAcl inherited = type == AclType.DEFAULT ? given : now.isDirectory() ? fetch(AclType.DEFAULT) : null;
        Consumer<RpcRequest> arguments = request -> {
            request.head.putInt(AclTypes.ACCESS_ENTRIES | (now.isDirectory() ? AclTypes.DEFAULT_ENTRIES : 0));
            PosixAcl explicit = access != null ? access : PosixAcl.ofMode(now.mode());
            AclTypes.put(request.head, AclType.ACCESS, explicit, now.uid(), now.gid());
            AclTypes.put(request.head, AclType.DEFAULT, inherited, now.uid(), now.gid());
        };
        call(AclTypes.SETACL, scope, arguments, (_, _) -> true);
    }
}
