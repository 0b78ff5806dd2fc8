package dev.verbena.nfs.state;

import dev.verbena.nfs.FileHandle;
import java.util.Optional;
import java.util.function.Consumer;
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
            Holding.LockSet locks = newOwner == null
                    ? holdings.find(Holding.LockSet.class, client, id, file)
                    : lockSetOf(holdings.find(Holding.Open.class, client, id, file), newOwner);
            clients.grace.require(client, reclaim);
            Status.OPENMODE.when(!locks.open.share.allows(range.exclusive() ? Share.WRITE : Share.READ));
            Conflict conflict = conflict(client, locks.owner, file, range);
            if (conflict != null) {
                Status.RECLAIM_CONFLICT.when(reclaim);
                return conflict;
            }
            // The protocol has no better word for a lack of room.
            Status.DELAY.when(!holdings.hasRoom(client, Holding.bytesFor(locks.owner) + 2L * Ranges.BYTES_EACH));
            clients.grace.record(client);
            if (!client.holdings.containsKey(locks.id.serial())) {
                locks.open.lockSets.add(holdings.add(locks));
            }
            return new Granted(change(locks, ranges -> ranges.lock(range)));
        }
    }

    private static Holding.LockSet lockSetOf(Holding.Open open, Owner owner) {
        return open.lockSets.stream()
                .filter(locks -> locks.owner.equals(owner))
                .findAny()
                .orElseGet(() -> new Holding.LockSet(open, owner));
    }

    public StateId unlock(Client client, StateId id, FileHandle file, Range range) throws Refusal {
        synchronized (clients) {
            Holding.LockSet locks = clients.holdings.find(Holding.LockSet.class, client, id, file);
            Status.DELAY.when(locks.ranges.isSplitBy(range) && !clients.holdings.hasRoom(client, Ranges.BYTES_EACH));
            return change(locks, ranges -> ranges.unlock(range));
        }
    }

    private StateId change(Holding.LockSet locks, Consumer<Ranges> change) {
        long before = locks.ranges.bytes();
        change.accept(locks.ranges);
        clients.holdings.charge(locks.client, locks.ranges.bytes() - before);
        return locks.advance();
    }

    /** Returns a lock that would be in the way, or null. */
    public @Nullable Conflict test(Client client, Owner owner, FileHandle file, Range range) throws Refusal {
        synchronized (clients) {
            Status.GRACE.when(clients.grace.isOn());
            return conflict(client, owner, file, range);
        }
    }

    private @Nullable Conflict conflict(Client client, Owner owner, FileHandle file, Range range) {
        for (Holding.Open open : clients.holdings.opensOf(file)) {
            for (Holding.LockSet other : open.lockSets) {
                Optional<Range> held =
                        other.belongsTo(client, owner) ? Optional.empty() : other.ranges.conflictWith(range);
                if (held.isPresent()) {
                    return new Conflict(held.get(), other.client.id, other.owner);
                }
            }
        }
        return null;
    }

    /** What came of asking for a lock. */
    public sealed interface Outcome {}

    public record Granted(StateId id) implements Outcome {}

    public record Conflict(Range range, long clientId, Owner owner) implements Outcome {}
}
