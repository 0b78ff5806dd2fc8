package dev.verbena.nfs.v3;

import dev.verbena.Verbena;
import dev.verbena.nfs.files.Export;
import dev.verbena.nfs.rpc.CallHeader;
import dev.verbena.nfs.rpc.DuplicateRequestCache;
import dev.verbena.nfs.rpc.RpcProgram;
import dev.verbena.nfs.xdr.XdrReader;
import dev.verbena.nfs.xdr.XdrWriter;
import java.io.IOException;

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
                answer(procedure, context);
            } else {
                replies.once(call, arguments, results, () -> answer(procedure, context));
            }
        }
    }

    private static boolean answer(Procedure procedure, CallContext context) {
        return context.answer(procedure.failure, call -> run(procedure, call));
    }

    private static void run(Procedure procedure, CallContext call) throws IOException {
        switch (procedure) {
            case NULL -> {}
            case GETATTR -> FileProcedures.getAttributes(call);
            case SETATTR -> FileProcedures.setAttributes(call);
            case ACCESS -> FileProcedures.access(call);
            case READLINK -> FileProcedures.readLink(call);
            case READ -> FileProcedures.read(call);
            case WRITE -> FileProcedures.write(call);
            case COMMIT -> FileProcedures.commit(call);
            case LOOKUP -> NameProcedures.lookUp(call);
            case CREATE -> NameProcedures.create(call);
            case MKDIR -> NameProcedures.makeDirectory(call);
            case SYMLINK -> NameProcedures.makeSymbolicLink(call);
            case MKNOD -> NameProcedures.makeNode(call);
            case REMOVE -> NameProcedures.remove(call, false);
            case RMDIR -> NameProcedures.remove(call, true);
            case RENAME -> NameProcedures.rename(call);
            case LINK -> NameProcedures.link(call);
            case READDIR -> Readdir.answer(call, false);
            case READDIRPLUS -> Readdir.answer(call, true);
            case FSSTAT -> VolumeProcedures.statistics(call);
            case FSINFO -> VolumeProcedures.information(call);
            case PATHCONF -> VolumeProcedures.pathLimits(call);
        }
    }
}
