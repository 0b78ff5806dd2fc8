package dev.verbena.nfs.v3;

import dev.verbena.Verbena;
import dev.verbena.common.PosixAcl;
import dev.verbena.nfs.AclType;
import dev.verbena.nfs.FileAttributes;
import dev.verbena.nfs.NfsException;
import dev.verbena.nfs.NfsStatus;
import dev.verbena.nfs.Node;
import dev.verbena.nfs.files.AclAccess;
import dev.verbena.nfs.files.Export;
import dev.verbena.nfs.rpc.CallHeader;
import dev.verbena.nfs.rpc.DuplicateRequestCache;
import dev.verbena.nfs.rpc.RpcProgram;
import dev.verbena.nfs.v3.Procedure.Failure;
import dev.verbena.nfs.xdr.XdrReader;
import dev.verbena.nfs.xdr.XdrWriter;
import java.io.IOException;
import java.util.EnumMap;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * The NFSACL server, whose messages are in {@link AclTypes}. With it an NFSv3 client can show and set ACLs, and knows to
 * leave its umask out where a default ACL applies.
 */
public final class AclProgram extends RpcProgram {
    private final Export export;
    private final DuplicateRequestCache replies;

    public AclProgram(Export export) {
        super(AclTypes.PROGRAM, AclTypes.VERSION, AclTypes.SETACL + 1);
        replies = new DuplicateRequestCache(export.counters, Verbena::nanoTime);
        this.export = export;
    }

    @Override
    public void serve(CallHeader call, XdrReader arguments, XdrWriter results) {
        boolean isGet = call.procedure() == AclTypes.GETACL;
        if (isGet || call.procedure() == AclTypes.SETACL) {
            export.counters.increment(isGet ? "calls.v3_getacl" : "calls.v3_setacl");
            try (CallContext context = new CallContext(export, call, arguments, results)) {
                if (isGet) {
                    context.answer(Failure.ATTRIBUTES, AclProgram::get);
                } else {
                    replies.once(call, arguments, results, () -> context.answer(Failure.ATTRIBUTES, AclProgram::set));
                }
            }
        }
    }

    private static void get(CallContext call) throws IOException {
        byte[] handle = call.handle();
        int mask = call.in.getInt();
        Node node = call.open(handle);
        requireKnown(mask);
        FileAttributes file = node.attributes();
        PosixAcl access = (mask & (AclTypes.ACCESS_ENTRIES | AclTypes.ACCESS_COUNT)) == 0
                ? null
                : AclAccess.read(node, AclType.ACCESS).orElseGet(() -> PosixAcl.ofMode(file.mode()));
        PosixAcl inherited = (mask & (AclTypes.DEFAULT_ENTRIES | AclTypes.DEFAULT_COUNT)) == 0 || !file.isDirectory()
                ? null
                : AclAccess.read(node, AclType.DEFAULT).orElse(null);
        Nfs3Types.putOptional(call.out, file);
        call.out.putInt(mask);
        put(call.out, AclType.ACCESS, access, (mask & AclTypes.ACCESS_ENTRIES) != 0, file);
        put(call.out, AclType.DEFAULT, inherited, (mask & AclTypes.DEFAULT_ENTRIES) != 0, file);
    }

    private static void put(XdrWriter out, AclType type, @Nullable PosixAcl acl, boolean whole, FileAttributes file)
            throws NfsException {
        if (acl != null && acl.entries().size() > AclTypes.MAX_ENTRIES) {
            throw new NfsException(NfsStatus.NO_SPACE);
        }
        if (whole) {
            AclTypes.put(out, type, acl, file.uid(), file.gid());
        } else {
            AclTypes.putCount(out, acl);
        }
    }

    private static void set(CallContext call) throws IOException {
        byte[] handle = call.handle();
        int mask = call.in.getInt();
        Map<AclType, Optional<PosixAcl>> acls = new EnumMap<>(AclType.class);
        try {
            acls.put(AclType.ACCESS, Optional.ofNullable(AclTypes.get(call.in)));
            acls.put(AclType.DEFAULT, Optional.ofNullable(AclTypes.get(call.in)));
        } catch (IllegalArgumentException malformed) {
            throw new NfsException(NfsStatus.INVALID);
        }
        requireKnown(mask);
        acls.keySet()
                .removeIf(type ->
                        (mask & (type == AclType.ACCESS ? AclTypes.ACCESS_ENTRIES : AclTypes.DEFAULT_ENTRIES)) == 0);
        Node node = call.open(handle);
        call.export.acls.change(call.caller, node, acls, call.firstChange);
        call.putAttributesOf(node);
    }

    private static void requireKnown(int mask) throws NfsException {
        if ((mask & ~AclTypes.WHOLE_MASK) != 0) {
            throw new NfsException(NfsStatus.INVALID);
        }
    }
}
