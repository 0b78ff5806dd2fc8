package dev.verbena.nfs.v4;

import dev.verbena.nfs.Node;
import dev.verbena.nfs.files.Export;
import dev.verbena.nfs.rpc.CallHeader;
import dev.verbena.nfs.rpc.RpcProgram;
import dev.verbena.nfs.state.ClientTable;
import dev.verbena.nfs.v3.Procedure;
import dev.verbena.nfs.xdr.XdrReader;
import dev.verbena.nfs.xdr.XdrWriter;

/** The NFSv4.1 server. */
public final class Nfs4Program extends RpcProgram {
    private static final int COMPOUND = 1;

    private final Export export;
    private final ClientTable clients;

    public Nfs4Program(Export export, ClientTable clients) {
        super(Procedure.PROGRAM, 4, COMPOUND + 1);
        this.export = export;
        this.clients = clients;
        clients.stateTable.watchFiles(export.openFiles::retain, export.openFiles::release);
    }

    @Override
    public void serve(CallHeader call, XdrReader arguments, XdrWriter results) {
        if (call.procedure() == COMPOUND) {
            try (CompoundContext context = new CompoundContext(export, clients, call, arguments, results)) {
                new Compound(context).run();
            }
        }
    }

    /** The context is not closed, because it opens nothing, and closing may block. */
    @Override
    public boolean tryServe(CallHeader call, XdrReader arguments, XdrWriter results) {
        int limit = call.peer().nonBlockingReadLimit();
        Node file = call.procedure() == COMPOUND
                ? Compound.readCached(export, new XdrReader(arguments.rest()), results, limit)
                : null;
        return file != null
                && clients.tryRun(() -> {
                    export.counters.increment("cached_reads");
                    CompoundContext context = new CompoundContext(export, clients, call, arguments, results);
                    context.cachedFile = file;
                    new Compound(context).run();
                });
    }
}
