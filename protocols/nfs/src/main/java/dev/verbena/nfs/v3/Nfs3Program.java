package dev.verbena.nfs.v3;

import dev.verbena.Verbena;
import dev.verbena.nfs.Node;
import dev.verbena.nfs.files.Export;
import dev.verbena.nfs.rpc.DuplicateRequestCache;
import dev.verbena.nfs.rpc.RpcCall;
import dev.verbena.nfs.rpc.RpcProgram;
import java.util.List;

/** The server of NFSv3, or of NFSACL beside it. Each procedure decodes all its arguments before it does anything. */
public final class Nfs3Program extends RpcProgram {
    private final Export export;
    private final DuplicateRequestCache replies;
    private final List<Procedure> procedures;

    public Nfs3Program(Export export) {
        this(export, Procedure.PROGRAM, Procedure.OF_NFS);
    }

    public static Nfs3Program ofAcls(Export export) {
        return new Nfs3Program(export, AclTypes.PROGRAM, Procedure.OF_ACLS);
    }

    private Nfs3Program(Export export, int number, List<Procedure> procedures) {
        super(number, Procedure.VERSION, procedures.size());
        this.export = export;
        this.procedures = procedures;
        replies = new DuplicateRequestCache(export.counters, Verbena::nanoTime);
    }

    @Override
    public void serve(RpcCall call) {
        Procedure procedure = procedures.get(call.procedure());
        export.counters.increment(procedure.counter);
        call.timer().name(procedure.counter);
        if (procedure == Procedure.NULL) {
            return;
        }
        try (CallContext context = new CallContext(export, call)) {
            if (procedure.isIdempotent()) {
                context.answer(procedure);
            } else {
                replies.once(call, () -> context.answer(procedure));
            }
        }
    }

    @Override
    public boolean tryServe(RpcCall call) {
        Node file = procedures.get(call.procedure()) == Procedure.READ ? FileProcedures.readCached(export, call) : null;
        if (file == null) {
            return false;
        }
        export.counters.increment(Procedure.READ.counter);
        call.timer().name(Procedure.READ.counter);
        export.counters.increment("cached_reads");
        CallContext context = new CallContext(export, call);
        context.cachedFile = file;
        context.answer(Procedure.READ);
        return true;
    }
}
