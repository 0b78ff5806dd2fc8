package dev.verbena.nfs.state;

import dev.verbena.common.Log;
import dev.verbena.nfs.FileHandle;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** The stateids of all clients, and the opens among them. Thread-safe. */
public final class Holdings {
    static final long MAX_BYTES_EACH = 16 << 20;

    private static final long MAX_BYTES = 64 << 20;

    private final Clients clients;
    private final Map<FileHandle, List<Holding.Open>> opens = new HashMap<>();
    private long heldBytes;

    Holdings(Clients clients) {
        this.clients = clients;
    }

    /** Refuses an open before a file is made for it. */
    public void requireMayOpen(Client client, Owner owner, boolean reclaim) throws Refusal {
        synchronized (clients) {
            clients.grace.require(client, reclaim);
            if (!fits(client, Holding.bytesFor(owner))) {
                releaseStale(client);
            }
            Status.NOSPC.when(!hasRoom(client, Holding.bytesFor(owner)));
        }
    }

    public void requireShare(FileHandle file, Share share, Status otherwise) throws Refusal {
        synchronized (clients) {
            for (Holding.Open other : opensOf(file)) {
                otherwise.when(other.share.conflictsWith(share));
            }
        }
    }

    public StateId open(Client client, int uid, Owner owner, FileHandle file, Share share, boolean reclaim)
            throws Refusal {
        synchronized (clients) {
            requireMayOpen(client, owner, reclaim);
            requireShare(file, share, reclaim ? Status.RECLAIM_CONFLICT : Status.SHARE_DENIED);
            clients.grace.record(client);
            Holding.Open open = opensOf(file).stream()
                    .filter(one -> one.belongsTo(client, owner))
                    .findAny()
                    .orElse(null);
            if (open == null) {
                open = add(new Holding.Open(client, file, owner));
                opens.computeIfAbsent(file, _ -> new ArrayList<>(1)).add(open);
            }
            open.share = open.share.plus(share);
            open.uid = uid;
            open.stale = false;
            return open.advance();
        }
    }

    public StateId downgrade(Client client, StateId id, FileHandle file, Share share) throws Refusal {
        synchronized (clients) {
            Holding.Open open = find(Holding.Open.class, client, id, file);
            Status.INVAL.when(!open.share.plus(share).equals(open.share));
            open.share = share;
            return open.advance();
        }
    }

    /** Its locks go with it, as 18.2.3 allows. */
    public void close(Client client, StateId id, FileHandle file) throws Refusal {
        synchronized (clients) {
            release(find(Holding.Open.class, client, id, file));
        }
    }

    /** Admits a read or a write (8.2.5, 9.1.2). Returns whether an open vouches for the caller's permission. */
    public boolean admit(Client client, int uid, StateId id, FileHandle file, int access) throws Refusal {
        synchronized (clients) {
            if (id.equals(StateId.ANONYMOUS) || id.equals(StateId.READ_BYPASS)) {
                Status.GRACE.when(clients.grace.isOn());
                if (access == Share.WRITE || id.equals(StateId.ANONYMOUS)) {
                    requireShare(file, new Share(access, 0), Status.LOCKED);
                }
                return false;
            }
            Holding.Open open = switch (find(Holding.class, client, id, file)) {
                case Holding.Open own -> own;
                case Holding.LockSet locks -> locks.open;
            };
            open.stale = false;
            if (open.share.allows(access)) {
                return open.uid == uid;
            }
            // A client reads the rest of a page that it writes to.
            Status.OPENMODE.when(access == Share.WRITE);
            for (Holding.Open other : opensOf(file)) {
                Status.LOCKED.when(!other.equals(open) && other.share.conflictsWith(new Share(access, 0)));
            }
            return false;
        }
    }

    public Status test(Client client, StateId id) {
        synchronized (clients) {
            try {
                find(Holding.class, client, id, null);
                return Status.OK;
            } catch (Refusal e) {
                return e.status;
            }
        }
    }

    public void free(Client client, StateId id) throws Refusal {
        synchronized (clients) {
            if (!(find(Holding.class, client, id, null) instanceof Holding.LockSet locks) || locks.ranges.size() > 0) {
                throw new Refusal(Status.LOCKS_HELD);
            }
            locks.open.lockSets.remove(locks);
            remove(locks);
        }
    }

    /** No CLOSE can reach a file that is gone. It may come back, so its state stays until the room is needed, or its client leaves. */
    public void onStale(Client client, FileHandle file) {
        synchronized (clients) {
            opensOf(file).stream().filter(open -> open.client.equals(client)).forEach(open -> open.stale = true);
        }
    }

    void releaseStale(Client client) {
        release(client, open -> open.stale);
    }

    /** Checks a stateid in the order of 8.2.4. */
    <T extends Holding> T find(Class<T> kind, Client client, StateId id, @Nullable FileHandle file) throws Refusal {
        Holding found = Status.BAD_STATEID.ifAbsent(client.holdings.get(id.serial()));
        Status.BAD_STATEID.when(found.id.client() != id.client()
                || !kind.isInstance(found)
                || (file != null && !found.file.equals(file)));
        if (id.version() != 0) {
            Status.BAD_STATEID.when(id.version() - found.id.version() > 0);
            Status.OLD_STATEID.when(id.version() != found.id.version());
        }
        return kind.cast(found);
    }

    List<Holding.Open> opensOf(FileHandle file) {
        return opens.getOrDefault(file, List.of());
    }

    private boolean fits(Client client, long bytes) {
        return client.heldBytes + bytes <= MAX_BYTES_EACH && heldBytes + bytes <= MAX_BYTES;
    }

    boolean hasRoom(Client client, long bytes) {
        boolean room = fits(client, bytes);
        if (!room) {
            Log.warn("there is no room for more opens and locks of '"
                    + client.owner().name() + "'");
        }
        return room;
    }

    void charge(Client client, long bytes) {
        client.heldBytes += bytes;
        heldBytes += bytes;
    }

    <T extends Holding> T add(T holding) {
        holding.client.holdings.put(holding.id.serial(), holding);
        charge(holding.client, Holding.bytesFor(holding.owner));
        return holding;
    }

    private void remove(Holding holding) {
        holding.client.holdings.remove(holding.id.serial());
        holding.client.lastHeldAt = clients.clock.getAsLong();
        charge(holding.client, -Holding.bytesFor(holding.owner));
    }

    private void release(Holding.Open open) {
        for (Holding.LockSet locks : open.lockSets) {
            charge(open.client, -locks.ranges.bytes());
            remove(locks);
        }
        remove(open);
        opens.computeIfPresent(open.file, (_, all) -> all.remove(open) && all.isEmpty() ? null : all);
    }

    void releaseAll(Client client) {
        release(client, _ -> true);
    }

    private void release(Client client, Predicate<Holding.Open> which) {
        for (Holding holding : List.copyOf(client.holdings.values())) {
            if (holding instanceof Holding.Open open && which.test(open)) {
                release(open);
            }
        }
    }
}
