package dev.verbena.nfs.v3;

import dev.verbena.Verbena;
import dev.verbena.nfs.Node;
import dev.verbena.nfs.files.Export;
import dev.verbena.nfs.rpc.CallHeader;
import dev.verbena.nfs.rpc.DuplicateRequestCache;
import dev.verbena.nfs.rpc.RpcProgram;
import dev.verbena.nfs.xdr.XdrReader;
import dev.verbena.nfs.xdr.XdrWriter;

/** The NFSv3 server. Each procedure decodes all its arguments before it does anything. */
public final class Nfs3Program extends RpcProgram {
    private final Export export;
    private final DuplicateRequestCache replies;

    public Nfs3Program(Export export) {
        super(Procedure.PROGRAM, Procedure.VERSION, Procedure.ALL.size());
        this.export = export;
        replies = new DuplicateRequestCache(export.counters, Verbena::nanoTime);
    }

    @Override
    public void serve(CallHeader call, XdrReader arguments, XdrWriter results) {
        Procedure procedure = Procedure.ALL.get(call.procedure());
        export.counters.increment(procedure.counter);
        if (procedure == Procedure.NULL) {
            return;
        }
        try (CallContext context = new CallContext(export, call, arguments, results)) {
            if (procedure.isIdempotent()) {
                context.answer(procedure.failure, procedure.body);
            } else {
                replies.once(call, arguments, results, () -> context.answer(procedure.failure, procedure.body));
            }
        }
    }

    @Override
    public boolean tryServe(CallHeader call, XdrReader arguments, XdrWriter results) {
        Node file = call.procedure() == Procedure.READ.number()
                ? FileProcedures.readCached(export, call, arguments, results)
                : null;
        if (file == null) {
            return false;
        }
        export.counters.increment(Procedure.READ.counter);
        export.counters.increment("cached_reads");
        CallContext context = new CallContext(export, call, arguments, results);
        context.cachedFile = file;
        context.answer(Procedure.READ.failure, Procedure.READ.body);
        return true;
    }
}
