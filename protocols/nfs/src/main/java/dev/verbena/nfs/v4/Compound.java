package dev.verbena.nfs.v4;

import dev.verbena.nfs.FileHandle;
import dev.verbena.nfs.Node;
import dev.verbena.nfs.files.Export;
import dev.verbena.nfs.state.Nfs4Exception;
import dev.verbena.nfs.state.Nfs4Status;
import dev.verbena.nfs.state.Session;
import dev.verbena.nfs.state.StateId;
import dev.verbena.nfs.xdr.XdrReader;
import dev.verbena.nfs.xdr.XdrWriter;
import java.io.IOException;
import java.util.Locale;
import org.jspecify.annotations.Nullable;

/** Runs the operations of one COMPOUND in turn, up to the first that fails (16.2). Each decodes all its arguments before it acts. */
final class Compound {
    private static final int MINOR_VERSION = 1;
    private static final int MAX_TAG = 1024;

    private static final int SEQUENCE_ARGUMENT_BYTES = 32;

    /** Besides the tag: the compound's three words, a header for each of three results, SEQUENCE's result, and READ's flag and length. */
    private static final int BEFORE_READ_DATA = 12 + 3 * 8 + 36 + 8;

    private final CompoundContext context;
    private final XdrReader in;
    private final XdrWriter out;

    Compound(CompoundContext context) {
        this.context = context;
        in = context.in;
        out = context.out;
    }

    /** Reads the data to its place in the reply, if the compound is just SEQUENCE, PUTFH and READ, and the data is cached. It throws for a count above the limit. */
    static @Nullable Node readCached(Export export, XdrReader in, XdrWriter out, int limit) {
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
        return export.cachedReads.read(handle, in.getLong(), out.ahead(dataAt, in.getAtMost(limit)));
    }

    void run() {
        byte[] tag = in.getOpaque(MAX_TAG);
        int minorVersion = in.getInt();
        context.operations = (int) Math.min(in.getUnsigned(), Integer.MAX_VALUE);
        int statusAt = out.reserveInt();
        int countAt = out.putOpaque(tag).reserveInt();
        Nfs4Status status = minorVersion == MINOR_VERSION ? runOnce() : Nfs4Status.MINOR_VERS_MISMATCH;
        out.setInt(statusAt, status.code);
        out.setInt(countAt, context.begun);
    }

    private Nfs4Status runOnce() {
        Nfs4Status status = context.operations == 0 ? Nfs4Status.OK : runNext();
        Session.SlotUse slotUse = context.slotUse;
        if (slotUse == null) {
            return status;
        }
        if (slotUse.isReplay()) {
            return replay(slotUse.cached());
        }
        Session.Result result = null;
        try {
            int cachedFrom = out.position();
            while (status == Nfs4Status.OK && context.begun < context.operations) {
                status = runNext();
            }
            if (context.mustCache || out.position() <= slotUse.session().channel.maxCachedReply()) {
                result = new Session.Result(status, context.begun, out.excerpt(cachedFrom));
            }
            return status;
        } finally {
            context.clients.end(slotUse, result);
        }
    }

    private Nfs4Status replay(Session.@Nullable Result cached) {
        context.export.counters.increment("replays");
        if (cached == null) {
            return context.operations > 1 ? runNext() : Nfs4Status.OK;
        }
        out.put(cached.bytes());
        context.begun = cached.operations();
        return cached.status();
    }

    private Nfs4Status runNext() {
        context.begun++;
        boolean present = in.remaining() >= Integer.BYTES;
        Operation operation = present ? Operation.of(in.getInt()) : Operation.ILLEGAL;
        context.export.counters.increment(operation.counter);
        int statusAt = out.putInt(operation.number).reserveInt();
        Nfs4Status status;
        try {
            Nfs4Status.BADXDR.when(!present);
            perform(operation);
            status = context.outcome;
        } catch (Nfs4Exception | IOException | RuntimeException e) {
            status = ErrorMapper.statusOf(e, operation, context);
            out.rewind(statusAt + Integer.BYTES);
            if (operation == Operation.SETATTR) {
                // No attribute was set.
                out.putInt(0);
            }
        }
        if (status != Nfs4Status.OK) {
            context.export.counters.increment("errors.v4_" + status.name().toLowerCase(Locale.ROOT));
        }
        out.setInt(statusAt, status.code);
        return status;
    }

    private void perform(Operation operation) throws Nfs4Exception, IOException {
        Nfs4Status.OP_ILLEGAL.when(operation == Operation.ILLEGAL);
        Nfs4Status.NOTSUPP.when(operation.kind == Operation.Kind.OBSOLETE);
        if (operation == Operation.SEQUENCE) {
            Nfs4Status.SEQUENCE_POS.when(context.begun > 1);
            SessionOperations.sequence(context);
            return;
        }
        if (context.slotUse == null) {
            Nfs4Status.OP_NOT_IN_SESSION.when(operation.kind != Operation.Kind.SETS_UP);
            Nfs4Status.NOT_ONLY_OP.when(context.operations > 1);
        } else {
            Nfs4Status.RETRY_UNCACHED_REP.when(context.slotUse.isReplay());
        }
        // An operation must not take effect and then find no room to say so (2.10.6.4).
        context.requireRoom(operation.resultBytes);
        operation.body.run(context);
        context.requireRoom(0);
    }
}
