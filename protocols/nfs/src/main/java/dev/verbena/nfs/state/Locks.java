package dev.verbena.nfs.state;

import dev.verbena.nfs.FileHandle;
import org.jspecify.annotations.Nullable;

/** Byte-range locks, which are advisory, and hold among this server's clients alone (9.5). Thread-safe. */
public final class Locks {
    private final Clients clients;

    Locks(Clients clients) {
        this.clients = clients;
    }

    /**
     * Takes a lock, unless another is in its way.
     *
     * @param id names an open if there is a {@code newOwner}, and otherwise the owner's locks so far
     */
    public Outcome lock(
            Client client, StateId id, @Nullable Owner newOwner, FileHandle file, Range range, boolean reclaim)
            throws Refusal {
        synchronized (clients) {
            Holdings holdings = clients.holdings;
            Holding.Open open;
            Owner owner;
            if (newOwner == null) {
                Holding.LockSet known = holdings.find(Holding.LockSet.class, client, id, file);
                open = known.open;
                owner = known.owner;
            } else {
                open = holdings.find(Holding.Open.class, client, id, file);
                owner = newOwner;
            }
            clients.grace.require(client, reclaim);
            Status.OPENMODE.when(!open.share().allows(range.exclusive() ? Share.WRITE : Share.READ));
            Conflict conflict = conflict(client, owner, open.file, range);
            if (conflict != null) {
                Status.RECLAIM_CONFLICT.when(reclaim);
                return conflict;
            }
            // The protocol has no better word for a lack of room.
            Status.DELAY.when(!holdings.hasRoom(client, Holding.bytesFor(owner) + 2L * Ranges.BYTES_EACH));
            clients.grace.record(client);
            return new Granted(change(holdings.lockSetOf(open, owner), range, true));
        }
    }

    public StateId unlock(Client client, StateId id, FileHandle file, Range range) throws Refusal {
        synchronized (clients) {
            Holding.LockSet locks = clients.holdings.find(Holding.LockSet.class, client, id, file);
            Status.DELAY.when(locks.lockOwner.isSplitBy(range) && !clients.holdings.hasRoom(client, Ranges.BYTES_EACH));
            return change(locks, range, false);
        }
    }

    private StateId change(Holding.LockSet locks, Range range, boolean takes) {
        for (Holding.LockSet own : locks.lockOwner.setsNear(range)) {
            long before = own.ranges.bytes();
            own.ranges.unlock(range);
            clients.holdings.charge(own.client, own.ranges.bytes() - before);
        }
        if (takes) {
            long before = locks.ranges.bytes();
            locks.ranges.lock(range);
            clients.holdings.charge(locks.client, locks.ranges.bytes() - before);
        }
        return locks.advance();
    }

    /** Returns a lock that would be in the way, or null. */
    public @Nullable Conflict test(Client client, Owner owner, FileHandle file, Range range) throws Refusal {
        synchronized (clients) {
            Status.GRACE.when(clients.grace.isOn());
            OpenFile opened = clients.holdings.openFile(file);
            return opened == null ? null : conflict(client, owner, opened, range);
        }
    }

    private static @Nullable Conflict conflict(Client client, Owner owner, OpenFile file, Range range) {
        return file.conflictWith(range, client.lockOwners.get(file.keyOf(owner)));
    }

    /** What came of asking for a lock. */
    public sealed interface Outcome {}

    public record Granted(StateId id) implements Outcome {}

    public record Conflict(Range range, long clientId, Owner owner) implements Outcome {}
}
