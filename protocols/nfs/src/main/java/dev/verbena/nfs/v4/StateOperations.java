package dev.verbena.nfs.v4;

import dev.verbena.nfs.FileHandle;
import dev.verbena.nfs.state.Locks;
import dev.verbena.nfs.state.Owner;
import dev.verbena.nfs.state.Range;
import dev.verbena.nfs.state.Refusal;
import dev.verbena.nfs.state.Share;
import dev.verbena.nfs.state.StateId;
import dev.verbena.nfs.state.Status;
import dev.verbena.nfs.xdr.XdrException;
import dev.verbena.nfs.xdr.XdrReader;
import java.io.IOException;

/** The operations on opens, locks and their stateids. Each skips the sequence numbers and client IDs that NFSv4.0 needed. */
final class StateOperations {
    private static final int READ_LOCK = 1;
    private static final int WRITE_LOCK = 2;

    /** A client that would wait for a lock asks again, since the server makes no callbacks. */
    private static final int WAITING_READ_LOCK = 3;

    private static final int WAITING_WRITE_LOCK = 4;

    private StateOperations() {}

    static void downgrade(Context context) throws Refusal {
        StateId id = context.getExactStateId();
        context.in.getInt();
        Share share = Opening.shareOf(context.in.getInt(), context.in.getInt());
        context.putStateId(context.clients.holdings.downgrade(
                context.client(), id, context.file().handle(), share));
    }

    static void close(Context context) throws Refusal {
        context.in.getInt();
        StateId id = context.getExactStateId();
        context.clients.holdings.close(context.client(), id, context.file().handle());
        context.putStateId(StateId.INVALID);
    }

    static void lock(Context context) throws Refusal, IOException {
        XdrReader in = context.in;
        boolean exclusive = getExclusive(in);
        boolean reclaim = in.getBoolean();
        long offset = in.getLong();
        long length = in.getLong();
        boolean isNewOwner = in.getBoolean();
        in.skip(isNewOwner ? Integer.BYTES : 0);
        StateId id = context.getStateId();
        in.getInt();
        Owner owner = isNewOwner ? getOwner(in) : null;
        switch (context.clients.locks.lock(
                context.client(), id, owner, regularFile(context), Range.of(offset, length, exclusive), reclaim)) {
            case Locks.Granted granted -> context.putStateId(granted.id());
            case Locks.Conflict conflict -> deny(context, conflict);
        }
    }

    static void testLock(Context context) throws Refusal, IOException {
        XdrReader in = context.in;
        boolean exclusive = getExclusive(in);
        Range range = Range.of(in.getLong(), in.getLong(), exclusive);
        Locks.Conflict conflict =
                context.clients.locks.test(context.client(), getOwner(in), regularFile(context), range);
        if (conflict != null) {
            deny(context, conflict);
        }
    }

    static void unlock(Context context) throws Refusal {
        XdrReader in = context.in;
        boolean exclusive = getExclusive(in);
        in.getInt();
        StateId id = context.getStateId();
        Range range = Range.of(in.getLong(), in.getLong(), exclusive);
        context.putStateId(context.clients.locks.unlock(
                context.client(), id, context.file().handle(), range));
    }

    private static boolean getExclusive(XdrReader in) {
        return switch (in.getInt()) {
            case READ_LOCK, WAITING_READ_LOCK -> false;
            case WRITE_LOCK, WAITING_WRITE_LOCK -> true;
            default -> throw new XdrException("a lock has an unknown type");
        };
    }

    private static Owner getOwner(XdrReader in) {
        in.getLong();
        return Owner.decode(in);
    }

    private static FileHandle regularFile(Context context) throws Refusal, IOException {
        Failures.requireRegular(context.file().attributes());
        return context.file().handle();
    }

    private static void deny(Context context, Locks.Conflict conflict) {
        Range held = conflict.range();
        context.out.putLong(held.first()).putLong(held.length()).putInt(held.exclusive() ? WRITE_LOCK : READ_LOCK);
        context.out.putLong(conflict.clientId()).putOpaque(conflict.owner().toBytes());
        context.outcome = Status.DENIED;
    }

    static void testStateIds(Context context) throws Refusal {
        int count = context.in.getAtMost(context.in.remaining() / StateId.BYTES);
        context.requireRoom(Integer.BYTES * (count + 1L));
        context.out.putInt(count);
        for (int done = 0; done < count; done++) {
            context.out.putInt(context.clients.holdings.test(context.client(), StateId.decode(context.in)).code);
        }
    }
}
