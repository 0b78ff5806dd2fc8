package dev.verbena.nfs.v4;

import dev.verbena.nfs.FileHandle;
import dev.verbena.nfs.state.LockManager;
import dev.verbena.nfs.state.LockRange;
import dev.verbena.nfs.state.Nfs4Status;
import dev.verbena.nfs.state.OpaqueOwner;
import dev.verbena.nfs.state.ShareReservation;
import dev.verbena.nfs.state.StateId;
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

    static void downgrade(CompoundContext context) {
        StateId id = context.getExactStateId();
        context.in.getInt();
        ShareReservation share = OpenOperation.shareOf(context.in.getInt(), context.in.getInt());
        context.putStateId(context.states.downgrade(context.client(), id, context.handle(), share));
    }

    static void close(CompoundContext context) {
        context.in.getInt();
        StateId id = context.getExactStateId();
        context.states.close(context.client(), id, context.handle());
        context.putStateId(StateId.INVALID);
    }

    static void lock(CompoundContext context) throws IOException {
        XdrReader in = context.in;
        boolean exclusive = getExclusive(in);
        boolean reclaim = in.getBoolean();
        long offset = in.getLong();
        long length = in.getLong();
        boolean isNewOwner = in.getBoolean();
        in.skip(isNewOwner ? Integer.BYTES : 0);
        StateId id = context.getStateId();
        in.getInt();
        OpaqueOwner owner = isNewOwner ? getOwner(in) : null;
        switch (context.clients.locks.lock(
                context.client(), id, owner, regularFile(context), LockRange.of(offset, length, exclusive), reclaim)) {
            case LockManager.Granted granted -> context.putStateId(granted.id());
            case LockManager.Conflict conflict -> deny(context, conflict);
        }
    }

    static void testLock(CompoundContext context) throws IOException {
        XdrReader in = context.in;
        boolean exclusive = getExclusive(in);
        LockRange range = LockRange.of(in.getLong(), in.getLong(), exclusive);
        LockManager.Conflict conflict =
                context.clients.locks.test(context.client(), getOwner(in), regularFile(context), range);
        if (conflict != null) {
            deny(context, conflict);
        }
    }

    static void unlock(CompoundContext context) {
        XdrReader in = context.in;
        boolean exclusive = getExclusive(in);
        in.getInt();
        StateId id = context.getStateId();
        LockRange range = LockRange.of(in.getLong(), in.getLong(), exclusive);
        context.putStateId(context.clients.locks.unlock(context.client(), id, context.handle(), range));
    }

    private static boolean getExclusive(XdrReader in) {
        return switch (in.getInt()) {
            case READ_LOCK, WAITING_READ_LOCK -> false;
            case WRITE_LOCK, WAITING_WRITE_LOCK -> true;
            default -> throw new XdrException("a lock has an unknown type");
        };
    }

    private static OpaqueOwner getOwner(XdrReader in) {
        in.getLong();
        return OpaqueOwner.decode(in);
    }

    private static FileHandle regularFile(CompoundContext context) throws IOException {
        ErrorMapper.requireRegular(context.file().attributes());
        return context.handle();
    }

    private static void deny(CompoundContext context, LockManager.Conflict conflict) {
        LockRange held = conflict.range();
        context.out.putLong(held.first()).putLong(held.length()).putInt(held.exclusive() ? WRITE_LOCK : READ_LOCK);
        context.out.putLong(conflict.clientId()).putOpaque(conflict.owner().toBytes());
        context.outcome = Nfs4Status.DENIED;
    }

    static void testStateIds(CompoundContext context) {
        int count = context.in.getAtMost(context.in.remaining() / StateId.BYTES);
        context.requireRoom(Integer.BYTES * (count + 1L));
        context.out.putInt(count);
        for (int done = 0; done < count; done++) {
            context.out.putInt(context.states.test(context.client(), StateId.decode(context.in)).code);
        }
    }
}
