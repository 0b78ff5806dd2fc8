package dev.verbena.nfs.state;

import dev.verbena.common.LockGuard;
import dev.verbena.nfs.FileHandle;
import org.jspecify.annotations.Nullable;

/** Byte-range locks, which are advisory, and hold among this server's clients alone (9.5). Thread-safe. */
public record LockManager(ClientTable clients) {

    /**
     * Takes a lock, unless another is in its way.
     *
     * @param id names an open if there is a {@code newOwner}, and otherwise the owner's locks so far
     */
    public Outcome lock(
            ClientRecord client,
            StateId id,
            @Nullable OpaqueOwner newOwner,
            FileHandle file,
            LockRange range,
            boolean reclaim) {
        try (LockGuard _ = clients.lock()) {
            StateTable stateTable = clients.stateTable;
            Class<? extends StateEntry> kind =
                    newOwner == null ? StateEntry.LockState.class : StateEntry.OpenState.class;
            StateEntry known = stateTable.find(kind, client, id, file);
            StateEntry.OpenState open = known.open();
            OpaqueOwner owner = newOwner == null ? known.owner : newOwner;
            clients.grace.require(client, reclaim);
            Nfs4Status.OPENMODE.when(
                    !open.share.allows(range.exclusive() ? ShareReservation.WRITE : ShareReservation.READ));
            Conflict conflict = conflict(client, owner, open.file, range);
            if (conflict != null) {
                Nfs4Status.RECLAIM_CONFLICT.when(reclaim);
                return conflict;
            }
            // The protocol has no better word for a lack of room.
            Nfs4Status.DELAY.when(!stateTable.hasRoom(client, StateEntry.bytesFor(owner) + 2L * LockOwner.BYTES_EACH));
            clients.grace.record(client);
            return new Granted(change(stateTable.lockSetOf(open, owner), range, true));
        }
    }

    public StateId unlock(ClientRecord client, StateId id, FileHandle file, LockRange range) {
        try (LockGuard _ = clients.lock()) {
            StateEntry.LockState locks = clients.stateTable.find(StateEntry.LockState.class, client, id, file);
            Nfs4Status.DELAY.when(
                    locks.lockOwner.isSplitBy(range) && !clients.stateTable.hasRoom(client, LockOwner.BYTES_EACH));
            return change(locks, range, false);
        }
    }

    private StateId change(StateEntry.LockState locks, LockRange range, boolean takes) {
        long before = locks.lockOwner.bytes();
        if (takes) {
            locks.lockOwner.lock(range, locks);
        } else {
            locks.lockOwner.unlock(range);
        }
        clients.stateTable.charge(locks.client, locks.lockOwner.bytes() - before);
        return locks.advance();
    }

    /** Returns a lock that would be in the way, or null. */
    public @Nullable Conflict test(ClientRecord client, OpaqueOwner owner, FileHandle file, LockRange range) {
        try (LockGuard _ = clients.lock()) {
            Nfs4Status.GRACE.when(clients.grace.isOn());
            OpenFile opened = clients.stateTable.openFile(file);
            return opened == null ? null : conflict(client, owner, opened, range);
        }
    }

    private static @Nullable Conflict conflict(ClientRecord client, OpaqueOwner owner, OpenFile file, LockRange range) {
        return file.conflictWith(range, client.lockOwners.get(file.keyOf(owner)));
    }

    /** What came of asking for a lock. */
    public sealed interface Outcome {}

    public record Granted(StateId id) implements Outcome {}

    public record Conflict(LockRange range, long clientId, OpaqueOwner owner) implements Outcome {}
}
