package dev.verbena.nfs.v4;

import dev.verbena.nfs.FileHandle;
import dev.verbena.nfs.Node;
import dev.verbena.nfs.files.Export;
import dev.verbena.nfs.rpc.RpcCall;
import dev.verbena.nfs.rpc.RpcProgram;
import dev.verbena.nfs.state.ClientTable;
import dev.verbena.nfs.state.Nfs4Exception;
import dev.verbena.nfs.state.Nfs4Status;
import dev.verbena.nfs.state.Session;
import dev.verbena.nfs.state.StateId;
import dev.verbena.nfs.v3.Procedure;
import dev.verbena.nfs.xdr.XdrReader;
import dev.verbena.nfs.xdr.XdrWriter;
import java.io.IOException;
import java.util.Locale;
import org.jspecify.annotations.Nullable;

/**
 * The NFSv4.1 server. It runs the operations of a COMPOUND in turn, up to the first that fails (16.2). Each decodes all its arguments
 * before it acts.
 */
public final class Nfs4Program extends RpcProgram {
    private static final int COMPOUND = 1;
    private static final int MINOR_VERSION = 1;
    private static final int MAX_TAG = 1024;

    private static final int SEQUENCE_ARGUMENT_BYTES = 32;

    /** Besides the tag: the compound's three words, a header for each of three results, SEQUENCE's result, and READ's flag and length. */
    private static final int BEFORE_READ_DATA = 12 + 3 * 8 + 36 + 8;

    private final Export export;
    private final ClientTable clients;

    public Nfs4Program(Export export, ClientTable clients) {
        super(Procedure.PROGRAM, 4, COMPOUND + 1);
        this.export = export;
        this.clients = clients;
        clients.stateTable.watchFiles(export.openFiles::retain, export.openFiles::release);
    }

    @Override
    public void serve(RpcCall call) {
        if (call.procedure() == COMPOUND) {
            try (CompoundContext context = new CompoundContext(export, clients, call)) {
                run(context);
            }
        }
    }

    /** The context is not closed, because it opens nothing, and closing may block. */
    @Override
    public boolean tryServe(RpcCall call) {
        Node file = call.procedure() == COMPOUND ? readCached(call) : null;
        return file != null
                && clients.tryRun(() -> {
                    export.counters.increment("cached_reads");
                    CompoundContext context = new CompoundContext(export, clients, call);
                    context.cachedFile = file;
                    run(context);
                });
    }

    /** Reads the data to its place in the reply, if the compound is just SEQUENCE, PUTFH and READ, and the data is cached. It throws for a count above the limit. */
    private @Nullable Node readCached(RpcCall call) {
        XdrReader in = new XdrReader(call.in().rest());
        int dataAt = (int) XdrReader.padded(in.getOpaque(MAX_TAG).length) + BEFORE_READ_DATA;
        if (in.getInt() != MINOR_VERSION || in.getInt() != 3 || in.getInt() != Operation.SEQUENCE.number) {
            return null;
        }
        in.skip(SEQUENCE_ARGUMENT_BYTES);
        byte[] handle = in.getInt() == Operation.PUTFH.number ? in.getOpaque(FileHandle.MAX_BYTES) : null;
        if (handle == null || in.getInt() != Operation.READ.number) {
            return null;
        }
        in.skip(StateId.BYTES);
        int limit = call.peer().nonBlockingReadLimit;
        return export.cachedReads.read(handle, in.getLong(), call.out().ahead(dataAt, in.getAtMost(limit)));
    }

    private static void run(CompoundContext context) {
        XdrReader in = context.in;
        XdrWriter out = context.out;
        byte[] tag = in.getOpaque(MAX_TAG);
        int minorVersion = in.getInt();
        context.operations = (int) Math.min(in.getUnsigned(), Integer.MAX_VALUE);
        int statusAt = out.reserveInt();
        int countAt = out.putOpaque(tag).reserveInt();
        Nfs4Status status = minorVersion == MINOR_VERSION ? runOnce(context) : Nfs4Status.MINOR_VERS_MISMATCH;
        out.setInt(statusAt, status.code);
        out.setInt(countAt, context.begun);
    }

    private static Nfs4Status runOnce(CompoundContext context) {
        Nfs4Status status = context.operations == 0 ? Nfs4Status.OK : runNext(context);
        Session.SlotUse slotUse = context.slotUse;
        if (slotUse == null) {
            return status;
        }
        if (slotUse.isReplay()) {
            return replay(context, slotUse.cached());
        }
        Session.Result result = null;
        try {
            int cachedFrom = context.out.position();
            while (status == Nfs4Status.OK && context.begun < context.operations) {
                status = runNext(context);
            }
            if (context.mustCache
                    || context.out.position() <= slotUse.session().channel.maxCachedReply()) {
                result = new Session.Result(status, context.begun, context.out.excerpt(cachedFrom));
            }
            return status;
        } finally {
            context.clients.end(slotUse, result);
        }
    }

    private static Nfs4Status replay(CompoundContext context, Session.@Nullable Result cached) {
        context.export.counters.increment("replays");
        if (cached == null) {
            return context.operations > 1 ? runNext(context) : Nfs4Status.OK;
        }
        context.out.put(cached.bytes());
        context.begun = cached.operations();
        return cached.status();
    }

    private static Nfs4Status runNext(CompoundContext context) {
        context.begun++;
        boolean present = context.in.remaining() >= Integer.BYTES;
        Operation operation = present ? Operation.of(context.in.getInt()) : Operation.ILLEGAL;
        context.count(operation);
        int statusAt = context.out.putInt(operation.number).reserveInt();
        Nfs4Status status;
        try {
            Nfs4Status.BADXDR.when(!present);
            perform(context, operation);
            status = context.outcome;
        } catch (IOException | RuntimeException e) {
            status = ErrorMapper.statusOf(e, operation, context);
            context.out.rewind(statusAt + Integer.BYTES);
            if (operation == Operation.SETATTR) {
                // No attribute was set.
                context.out.putInt(0);
            }
        }
        if (status != Nfs4Status.OK) {
            context.export.counters.increment("errors.v4_" + status.name().toLowerCase(Locale.ROOT));
        }
        context.out.setInt(statusAt, status.code);
        return status;
    }

    private static void perform(CompoundContext context, Operation operation) throws IOException {
        Nfs4Status.OP_ILLEGAL.when(operation == Operation.ILLEGAL);
        if (operation == Operation.SEQUENCE) {
            Nfs4Status.SEQUENCE_POS.when(context.begun > 1);
            SessionOperations.sequence(context);
            return;
        }
        if (context.slotUse == null) {
            Nfs4Status.NOTSUPP.when(operation.isObsolete());
            Nfs4Status.OP_NOT_IN_SESSION.when(!operation.setsUp());
            Nfs4Status.NOT_ONLY_OP.when(context.operations > 1);
        } else if (context.slotUse.isReplay()) {
            throw new Nfs4Exception(operation.isObsolete() ? Nfs4Status.NOTSUPP : Nfs4Status.RETRY_UNCACHED_REP);
        }
        // An operation must not take effect and then find no room to say so (2.10.6.4).
        context.requireRoom(operation.resultBytes);
        operation.body.run(context);
        context.requireRoom(0);
    }
}
