package dev.verbena.nfs.state;

import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;

/** The open or the set of locks that a stateid names. Guarded by its {@link ClientTable}. */
abstract sealed class StateEntry {
    /** Roughly what one costs on the heap, with its file's handle and the entries that lead to it. */
    private static final int BYTES = 512;

    final ClientRecord client;
    final OpenFile file;
    final OpaqueOwner owner;
    StateId id;

    private StateEntry(ClientRecord client, OpenFile file, OpaqueOwner owner) {
        this.client = client;
        this.file = file;
        this.owner = owner;
        id = client.newStateId();
    }

    static int bytesFor(OpaqueOwner owner) {
        return BYTES + owner.name().length();
    }

    /** Returns this open, or the one through which these locks were taken. */
    final OpenState open() {
        return this instanceof LockState locks ? locks.open : (OpenState) this;
    }

    /** Notes a change, and returns the new ID. */
    final StateId advance() {
        id = id.next();
        return id;
    }

    /** All the opens of one file by one owner. */
    static final class OpenState extends StateEntry {
        final Map<OpaqueOwner, LockState> lockSets = new TreeMap<>();

        /** Only {@link #setShare} changes it. */
        ShareReservation share = ShareReservation.NONE;

        /** The user whose permission was checked last. */
        int uid;

        OpenState(ClientRecord client, OpenFile file, OpaqueOwner owner) {
            super(client, file, owner);
        }

        void setShare(ShareReservation changed) {
            file.onShareChanged(share, changed);
            share = changed;
        }
    }

    /** The locks that one owner has taken through one open. */
    static final class LockState extends StateEntry {
        final OpenState open;
        final LockOwner lockOwner;

        /** Where each of these locks begins. The {@link LockOwner} keeps it. */
        final Set<Long> firstBytes = new TreeSet<>();

        LockState(OpenState open, OpaqueOwner owner, LockOwner lockOwner) {
            super(open.client, open.file, owner);
            this.open = open;
            this.lockOwner = lockOwner;
        }
    }
}
