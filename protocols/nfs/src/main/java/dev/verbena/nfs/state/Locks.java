package dev.verbena.nfs.state;

import dev.verbena.nfs.FileHandle;
import java.util.Optional;
import java.util.stream.Stream;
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
            return new Granted(change(locks, range, true));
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
            Status.DELAY.when(ownersSets(locks).anyMatch(own -> own.ranges.isSplitBy(range))
                    && !clients.holdings.hasRoom(client, Ranges.BYTES_EACH));
            return change(locks, range, false);
        }
    }

    /** An owner has one set of locks on a file, through whichever opens it took them (9.5). */
    private Stream<Holding.LockSet> ownersSets(Holding.LockSet locks) {
        return clients.holdings.opensOf(locks.file).stream()
                .flatMap(open -> open.lockSets.stream())
                .filter(other -> other.belongsTo(locks.client, locks.owner));
    }

    private StateId change(Holding.LockSet locks, Range range, boolean takes) {
        ownersSets(locks).forEach(own -> {
            long before = own.ranges.bytes();
            if (takes && own.equals(locks)) {
                own.ranges.lock(range);
            } else {
                own.ranges.unlock(range);
            }
            clients.holdings.charge(own.client, own.ranges.bytes() - before);
        });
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
