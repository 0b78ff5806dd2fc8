package dev.verbena.nfs.state;

import dev.verbena.common.Log;
import dev.verbena.nfs.FileHandle;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** The stateids of all clients, and the opens among them. Thread-safe. */
public final class Holdings {
    static final long MAX_BYTES_EACH = 16 << 20;

    private static final long MAX_BYTES = 64 << 20;

    private final Clients clients;
    private final Map<FileHandle, OpenFile> files = new HashMap<>();
    private Consumer<FileHandle> onFirstOpen = _ -> {};
    private Consumer<FileHandle> onLastClose = _ -> {};
    private long fileNumbers;
    private long heldBytes;

    Holdings(Clients clients) {
        this.clients = clients;
    }

    /** Tells of each file when it gets its first open and loses its last. The calls come under the monitor, and must not block. */
    public void watchFiles(Consumer<FileHandle> onFirstOpen, Consumer<FileHandle> onLastClose) {
        synchronized (clients) {
            this.onFirstOpen = onFirstOpen;
            this.onLastClose = onLastClose;
        }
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
            OpenFile opened = files.get(file);
            otherwise.when(opened != null && opened.conflictsWith(share));
        }
    }

    public StateId open(Client client, int uid, Owner owner, FileHandle file, Share share, boolean reclaim)
            throws Refusal {
        synchronized (clients) {
            requireMayOpen(client, owner, reclaim);
            requireShare(file, share, reclaim ? Status.RECLAIM_CONFLICT : Status.SHARE_DENIED);
            clients.grace.record(client);
            OpenFile opened = files.computeIfAbsent(file, _ -> new OpenFile(file, fileNumbers++));
            Holding.Open open = client.opens.computeIfAbsent(opened.keyOf(owner), _ -> {
                if (opened.opens++ == 0) {
                    onFirstOpen.accept(file);
                }
                return add(new Holding.Open(client, opened, owner));
            });
            open.setShare(open.share().plus(share));
            open.uid = uid;
            client.staleFiles.remove(opened);
            return open.advance();
        }
    }

    public StateId downgrade(Client client, StateId id, FileHandle file, Share share) throws Refusal {
        synchronized (clients) {
            Holding.Open open = find(Holding.Open.class, client, id, file);
            Status.INVAL.when(!open.share().plus(share).equals(open.share()));
            open.setShare(share);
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
            client.staleFiles.remove(open.file);
            if (open.share().allows(access)) {
                return open.uid == uid;
            }
            // A client reads the rest of a page that it writes to.
            Status.OPENMODE.when(access == Share.WRITE);
            Status.LOCKED.when(open.file.isReadDeniedByOthers(open.share()));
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
            release(locks);
        }
    }

    public boolean hasOpen(Client client, FileHandle file) {
        synchronized (clients) {
            OpenFile opened = files.get(file);
            return opened != null && opened.entriesIn(client.opens).iterator().hasNext();
        }
    }

    /**
     * No CLOSE can reach a file that is gone and was not kept. It may come back, so its state stays until the room is
     * needed, or its client leaves.
     */
    public void onStale(Client client, FileHandle file) {
        synchronized (clients) {
            if (hasOpen(client, file)) {
                client.staleFiles.add(files.get(file));
            }
        }
    }

    void releaseStale(Client client) {
        for (OpenFile file : List.copyOf(client.staleFiles)) {
            List.copyOf(file.entriesIn(client.opens)).forEach(this::release);
        }
    }

    /** Checks a stateid in the order of 8.2.4. */
    <T extends Holding> T find(Class<T> kind, Client client, StateId id, @Nullable FileHandle file) throws Refusal {
        Holding found = Status.BAD_STATEID.ifAbsent(client.holdings.get(id.serial()));
        Status.BAD_STATEID.when(found.id.client() != id.client()
                || !kind.isInstance(found)
                || (file != null && !found.file.handle.equals(file)));
        if (id.version() != 0) {
            Status.BAD_STATEID.when(id.version() - found.id.version() > 0);
            Status.OLD_STATEID.when(id.version() != found.id.version());
        }
        return kind.cast(found);
    }

    @Nullable
    OpenFile openFile(FileHandle file) {
        return files.get(file);
    }

    /** Returns the stateid for the locks that an owner takes through an open, which is new if there was none. */
    Holding.LockSet lockSetOf(Holding.Open open, Owner owner) {
        return open.lockSets.computeIfAbsent(owner, _ -> {
            LockOwner lockOwner = open.client.lockOwners.computeIfAbsent(open.file.keyOf(owner), _ -> new LockOwner());
            lockOwner.lockSets++;
            return add(new Holding.LockSet(open, owner, lockOwner));
        });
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

    private <T extends Holding> T add(T holding) {
        holding.client.holdings.put(holding.id.serial(), holding);
        charge(holding.client, Holding.bytesFor(holding.owner));
        return holding;
    }

    private void remove(Holding holding) {
        holding.client.holdings.remove(holding.id.serial());
        holding.client.lastHeldAt = clients.clock.getAsLong();
        charge(holding.client, -Holding.bytesFor(holding.owner));
    }

    private void release(Holding.LockSet locks) {
        charge(locks.client, -locks.ranges.bytes());
        locks.ranges.unlock(Range.WHOLE_FILE);
        locks.open.lockSets.remove(locks.owner);
        if (--locks.lockOwner.lockSets == 0) {
            locks.client.lockOwners.remove(locks.file.keyOf(locks.owner));
        }
        remove(locks);
    }

    private void release(Holding.Open open) {
        List.copyOf(open.lockSets.values()).forEach(this::release);
        open.setShare(Share.NONE);
        open.client.opens.remove(open.file.keyOf(open.owner));
        open.client.staleFiles.remove(open.file);
        if (--open.file.opens == 0) {
            files.remove(open.file.handle);
            onLastClose.accept(open.file.handle);
        }
        remove(open);
    }

    void releaseAll(Client client) {
        List.copyOf(client.opens.values()).forEach(this::release);
    }
}
