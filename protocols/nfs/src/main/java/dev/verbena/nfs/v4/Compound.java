package dev.verbena.nfs.v4;

import dev.verbena.nfs.state.Refusal;
import dev.verbena.nfs.state.Session;
import dev.verbena.nfs.state.Status;
import dev.verbena.nfs.xdr.XdrReader;
import dev.verbena.nfs.xdr.XdrWriter;
import java.io.IOException;
import java.util.Locale;
import org.jspecify.annotations.Nullable;

/** Runs the operations of one COMPOUND in turn, up to the first that fails (16.2). Each decodes all its arguments before it acts. */
final class Compound {
    private static final int MINOR_VERSION = 1;
    private static final int MAX_TAG = 1024;

    private final Context context;
    private final XdrReader in;
    private final XdrWriter out;

    Compound(Context context) {
        this.context = context;
        in = context.in;
        out = context.out;
    }

    void run() {
        byte[] tag = in.getOpaque(MAX_TAG);
        int minorVersion = in.getInt();
        context.operations = (int) Math.min(in.getUnsigned(), Integer.MAX_VALUE);
        int statusAt = out.reserveInt();
        int countAt = out.putOpaque(tag).reserveInt();
        Status status = minorVersion == MINOR_VERSION ? runOnce() : Status.MINOR_VERS_MISMATCH;
        out.setInt(statusAt, status.code);
        out.setInt(countAt, context.begun);
    }

    private Status runOnce() {
        Status status = context.operations == 0 ? Status.OK : runNext();
        Session.Turn turn = context.turn;
        if (turn == null) {
            return status;
        }
        if (turn.isReplay()) {
            return replay(turn.cached());
        }
        Session.Result result = null;
        try {
            int cachedFrom = out.position();
            while (status == Status.OK && context.begun < context.operations) {
                status = runNext();
            }
            if (context.mustCache || out.position() <= turn.session().channel.maxCachedReply()) {
                result = new Session.Result(status, context.begun, out.excerpt(cachedFrom));
            }
            return status;
        } finally {
            context.clients.end(turn, result);
        }
    }

    private Status replay(Session.@Nullable Result cached) {
        context.export.counters.increment("replays");
        if (cached == null) {
            return context.operations > 1 ? runNext() : Status.OK;
        }
        out.put(cached.bytes());
        context.begun = cached.operations();
        return cached.status();
    }

    private Status runNext() {
        context.begun++;
        boolean present = in.remaining() >= Integer.BYTES;
        Operation operation = present ? Operation.of(in.getInt()) : Operation.ILLEGAL;
        context.export.counters.increment(operation.counter);
        int statusAt = out.putInt(operation.number).reserveInt();
        Status status;
        try {
            Status.BADXDR.when(!present);
            perform(operation);
            status = context.outcome;
        } catch (Refusal | IOException | RuntimeException e) {
            status = Failures.statusOf(e, operation, context);
            out.rewind(statusAt + Integer.BYTES);
            if (operation == Operation.SETATTR) {
                // No attribute was set.
                out.putInt(0);
            }
        }
        if (status != Status.OK) {
            context.export.counters.increment("errors.v4_" + status.name().toLowerCase(Locale.ROOT));
        }
        out.setInt(statusAt, status.code);
        return status;
    }

    private void perform(Operation operation) throws Refusal, IOException {
        Status.OP_ILLEGAL.when(operation == Operation.ILLEGAL);
        Status.NOTSUPP.when(operation.kind == Operation.Kind.OBSOLETE);
        if (operation == Operation.SEQUENCE) {
            Status.SEQUENCE_POS.when(context.begun > 1);
            SessionOperations.sequence(context);
            return;
        }
        if (context.turn == null) {
            Status.OP_NOT_IN_SESSION.when(operation.kind != Operation.Kind.SETS_UP);
            Status.NOT_ONLY_OP.when(context.operations > 1);
        } else {
            Status.RETRY_UNCACHED_REP.when(context.turn.isReplay());
        }
        // An operation must not take effect and then find no room to say so (2.10.6.4).
        context.requireRoom(operation.resultBytes);
        Operations.run(operation, context);
        context.requireRoom(0);
    }
}
