package dev.verbena.nfs.v4;

import dev.verbena.nfs.files.Export;
import dev.verbena.nfs.rpc.CallHeader;
import dev.verbena.nfs.rpc.RpcProgram;
import dev.verbena.nfs.state.ClientTable;
import dev.verbena.nfs.v3.Procedure;
import dev.verbena.nfs.xdr.XdrReader;
import dev.verbena.nfs.xdr.XdrWriter;

/** The NFSv4.1 server. */
public final class Nfs4Program implements RpcProgram {
    private static final int COMPOUND = 1;

    private final Export export;
    private final ClientTable clients;

    public Nfs4Program(Export export, ClientTable clients) {
        this.export = export;
        this.clients = clients;
        clients.stateTable.watchFiles(export.openFiles::retain, export.openFiles::release);
    }

    @Override
    public int number() {
        return Procedure.PROGRAM;
    }

    @Override
    public int version() {
        return 4;
    }

    @Override
    public int procedures() {
        return COMPOUND + 1;
    }

    @Override
    public void serve(CallHeader call, XdrReader arguments, XdrWriter results) {
        if (call.procedure() == COMPOUND) {
            try (CompoundContext context = new CompoundContext(export, clients, call, arguments, results)) {
                new Compound(context).run();
            }
        }
    }
}
