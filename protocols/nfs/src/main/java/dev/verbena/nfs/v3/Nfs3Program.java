package dev.verbena.nfs.v3;

import dev.verbena.Verbena;
import dev.verbena.nfs.files.Export;
import dev.verbena.nfs.rpc.Call;
import dev.verbena.nfs.rpc.Program;
import dev.verbena.nfs.rpc.ReplyCache;
import dev.verbena.nfs.xdr.XdrReader;
import dev.verbena.nfs.xdr.XdrWriter;
import java.io.IOException;

/** The NFSv3 server. Each procedure decodes all its arguments before it does anything. */
public final class Nfs3Program implements Program {
    private final Export export;
    private final ReplyCache replies;

    public Nfs3Program(Export export) {
        this.export = export;
        replies = new ReplyCache(export.counters, Verbena::nanoTime);
    }

    @Override
    public int number() {
        return Procedure.PROGRAM;
    }

    @Override
    public int version() {
        return Procedure.VERSION;
    }

    @Override
    public int procedures() {
        return Procedure.ALL.size();
    }

    @Override
    public void serve(Call call, XdrReader arguments, XdrWriter results) {
        Procedure procedure = Procedure.ALL.get(call.procedure());
        export.counters.increment(procedure.counter);
        if (procedure == Procedure.NULL) {
            return;
        }
        try (Exchange exchange = new Exchange(export, call, arguments, results)) {
            if (procedure.isIdempotent()) {
                answer(procedure, exchange);
            } else {
                replies.once(call, arguments, results, () -> answer(procedure, exchange));
            }
        }
    }

    private static boolean answer(Procedure procedure, Exchange exchange) {
        return exchange.answer(procedure.failure, call -> run(procedure, call));
    }

    private static void run(Procedure procedure, Exchange call) throws IOException {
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
            case READDIR -> Listing.answer(call, false);
            case READDIRPLUS -> Listing.answer(call, true);
            case FSSTAT -> VolumeProcedures.statistics(call);
            case FSINFO -> VolumeProcedures.information(call);
            case PATHCONF -> VolumeProcedures.pathLimits(call);
        }
    }
}
