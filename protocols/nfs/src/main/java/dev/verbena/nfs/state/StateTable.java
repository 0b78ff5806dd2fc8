package dev.verbena.nfs.state;

import dev.verbena.common.LockGuard;
import dev.verbena.common.PeerEvent;
import dev.verbena.nfs.FileHandle;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** The stateids of all clients, and the opens among them. Thread-safe, under the {@link ClientTable}'s lock. */
public final class StateTable {
    static final long MAX_BYTES_EACH = 16 << 20;

    private static final long MAX_BYTES = 64 << 20;

    private final ClientTable clients;
    private final Map<FileHandle, OpenFile> files = new HashMap<>();
    private Consumer<FileHandle> onFirstOpen = _ -> {};
    private Consumer<FileHandle> onLastClose = _ -> {};
    private long fileNumbers;
    private long heldBytes;

    StateTable(ClientTable clients) {
        this.clients = clients;
    }

    /** Tells of each file when it gets its first open and loses its last. The calls come under the lock, and must not block. */
    public void watchFiles(Consumer<FileHandle> onFirstOpen, Consumer<FileHandle> onLastClose) {
        try (LockGuard _ = clients.lock()) {
            this.onFirstOpen = onFirstOpen;
            this.onLastClose = onLastClose;
        }
    }

    /** Refuses an open before a file is made for it. */
    public void requireMayOpen(ClientRecord client, OpaqueOwner owner, boolean reclaim) {
        try (LockGuard _ = clients.lock()) {
            clients.grace.require(client, reclaim);
            if (!fits(client, StateEntry.bytesFor(owner))) {
                releaseStale(client);
            }
            Nfs4Status.NOSPC.when(!hasRoom(client, StateEntry.bytesFor(owner)));
        }
    }

    public void requireShare(FileHandle file, ShareReservation share, Nfs4Status otherwise) {
        try (LockGuard _ = clients.lock()) {
            OpenFile opened = files.get(file);
            otherwise.when(opened != null && opened.conflictsWith(share));
        }
    }

    public StateId open(
            ClientRecord client, int uid, OpaqueOwner owner, FileHandle file, ShareReservation share, boolean reclaim) {
        try (LockGuard _ = clients.lock()) {
            requireMayOpen(client, owner, reclaim);
            requireShare(file, share, reclaim ? Nfs4Status.RECLAIM_CONFLICT : Nfs4Status.SHARE_DENIED);
            clients.grace.record(client);
            OpenFile opened = files.computeIfAbsent(file, _ -> new OpenFile(file, fileNumbers++));
            StateEntry.OpenState open = client.opens.computeIfAbsent(opened.keyOf(owner), _ -> {
                if (opened.opens++ == 0) {
                    onFirstOpen.accept(file);
                }
                return add(new StateEntry.OpenState(client, opened, owner));
            });
            open.setShare(open.share.plus(share));
            open.uid = uid;
            client.staleFiles.remove(opened);
            return open.advance();
        }
    }

    public StateId downgrade(ClientRecord client, StateId id, FileHandle file, ShareReservation share) {
        try (LockGuard _ = clients.lock()) {
            StateEntry.OpenState open = find(StateEntry.OpenState.class, client, id, file);
            Nfs4Status.INVAL.when(!open.share.plus(share).equals(open.share));
            open.setShare(share);
            return open.advance();
        }
    }

    /** Its locks go with it, as 18.2.3 allows. */
    public void close(ClientRecord client, StateId id, FileHandle file) {
        try (LockGuard _ = clients.lock()) {
            release(find(StateEntry.OpenState.class, client, id, file));
        }
    }

    /** Admits a read or a write (8.2.5, 9.1.2). Returns whether an open vouches for the caller's permission. */
    public boolean admit(ClientRecord client, int uid, StateId id, FileHandle file, int access) {
        try (LockGuard _ = clients.lock()) {
            if (id.equals(StateId.ANONYMOUS) || id.equals(StateId.READ_BYPASS)) {
                Nfs4Status.GRACE.when(clients.grace.isOn());
                if (access == ShareReservation.WRITE || id.equals(StateId.ANONYMOUS)) {
                    requireShare(file, new ShareReservation(access, 0), Nfs4Status.LOCKED);
                }
                return false;
            }
            StateEntry.OpenState open = find(StateEntry.class, client, id, file).open();
            client.staleFiles.remove(open.file);
            if (open.share.allows(access)) {
                return open.uid == uid;
            }
            // A client reads the rest of a page that it writes to.
            Nfs4Status.OPENMODE.when(access == ShareReservation.WRITE);
            Nfs4Status.LOCKED.when(open.file.isReadDeniedByOthers(open.share));
            return false;
        }
    }

    public Nfs4Status test(ClientRecord client, StateId id) {
        try (LockGuard _ = clients.lock()) {
            find(StateEntry.class, client, id, null);
            return Nfs4Status.OK;
        } catch (Nfs4Exception e) {
            return e.status;
        }
    }

    public void free(ClientRecord client, StateId id) {
        try (LockGuard _ = clients.lock()) {
            if (!(find(StateEntry.class, client, id, null) instanceof StateEntry.LockState locks)
                    || !locks.firstBytes.isEmpty()) {
                throw new Nfs4Exception(Nfs4Status.LOCKS_HELD);
            }
            release(locks);
        }
    }

    public boolean hasOpen(ClientRecord client, FileHandle file) {
        try (LockGuard _ = clients.lock()) {
            OpenFile opened = files.get(file);
            return opened != null && opened.entriesIn(client.opens).iterator().hasNext();
        }
    }

    /**
     * No CLOSE can reach a file that is gone and was not kept. It may come back, so its state stays until the room is
     * needed, or its client leaves.
     */
    public void onStale(ClientRecord client, FileHandle file) {
        try (LockGuard _ = clients.lock()) {
            if (hasOpen(client, file)) {
                client.staleFiles.add(files.get(file));
            }
        }
    }

    void releaseStale(ClientRecord client) {
        for (OpenFile file : List.copyOf(client.staleFiles)) {
            List.copyOf(file.entriesIn(client.opens)).forEach(this::release);
        }
    }

    /** Checks a stateid in the order of 8.2.4. */
    <T extends StateEntry> T find(Class<T> kind, ClientRecord client, StateId id, @Nullable FileHandle file) {
        StateEntry found = Nfs4Status.BAD_STATEID.ifAbsent(client.states.get(id.serial()));
        Nfs4Status.BAD_STATEID.when(found.id.client() != id.client()
                || !kind.isInstance(found)
                || (file != null && !found.file.handle.equals(file)));
        if (id.seqid() != 0) {
            Nfs4Status.BAD_STATEID.when(id.seqid() - found.id.seqid() > 0);
            Nfs4Status.OLD_STATEID.when(id.seqid() != found.id.seqid());
        }
        return kind.cast(found);
    }

    @Nullable
    OpenFile openFile(FileHandle file) {
        return files.get(file);
    }

    /** Returns the stateid for the locks that an owner takes through an open, which is new if there was none. */
    StateEntry.LockState lockSetOf(StateEntry.OpenState open, OpaqueOwner owner) {
        return open.lockSets.computeIfAbsent(owner, _ -> {
            LockOwner lockOwner = open.client.lockOwners.computeIfAbsent(open.file.keyOf(owner), _ -> new LockOwner());
            lockOwner.lockSets++;
            return add(new StateEntry.LockState(open, owner, lockOwner));
        });
    }

    private boolean fits(ClientRecord client, long bytes) {
        return client.heldBytes + bytes <= MAX_BYTES_EACH && heldBytes + bytes <= MAX_BYTES;
    }

    boolean hasRoom(ClientRecord client, long bytes) {
        boolean room = fits(client, bytes);
        if (!room) {
            client.log(PeerEvent.REFUSE, "there is no room for more opens and locks of", "");
        }
        return room;
    }

    void charge(ClientRecord client, long bytes) {
        client.heldBytes += bytes;
        heldBytes += bytes;
    }

    private <T extends StateEntry> T add(T entry) {
        entry.client.states.put(entry.id.serial(), entry);
        charge(entry.client, StateEntry.bytesFor(entry.owner));
        return entry;
    }

    private void remove(StateEntry entry) {
        entry.client.states.remove(entry.id.serial());
        entry.client.lastHeldAt = clients.clock.getAsLong();
        charge(entry.client, -StateEntry.bytesFor(entry.owner));
    }

    private void release(StateEntry.LockState locks) {
        charge(locks.client, -(long) locks.firstBytes.size() * LockOwner.BYTES_EACH);
        List.copyOf(locks.firstBytes).forEach(locks.lockOwner::remove);
        locks.open.lockSets.remove(locks.owner);
        if (--locks.lockOwner.lockSets == 0) {
            locks.client.lockOwners.remove(locks.file.keyOf(locks.owner));
        }
        remove(locks);
    }

    private void release(StateEntry.OpenState open) {
        List.copyOf(open.lockSets.values()).forEach(this::release);
        open.setShare(ShareReservation.NONE);
        open.client.opens.remove(open.file.keyOf(open.owner));
        open.client.staleFiles.remove(open.file);
        if (--open.file.opens == 0) {
            files.remove(open.file.handle);
            onLastClose.accept(open.file.handle);
        }
        remove(open);
    }

    void releaseAll(ClientRecord client) {
        List.copyOf(client.opens.values()).forEach(this::release);
    }
}
