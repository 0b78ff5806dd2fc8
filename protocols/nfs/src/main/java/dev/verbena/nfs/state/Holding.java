package dev.verbena.nfs.state;

import java.util.Map;
import java.util.TreeMap;

/** What a stateid stands for. Guarded by its {@link Clients}. */
abstract sealed class Holding {
    /** Roughly what one costs on the heap, with its file's handle and the entries that lead to it. */
    private static final int BYTES = 512;

    final Client client;
    final OpenFile file;
    final Owner owner;
    StateId id;

    private Holding(Client client, OpenFile file, Owner owner) {
        this.client = client;
        this.file = file;
        this.owner = owner;
        id = client.newStateId();
    }

    static int bytesFor(Owner owner) {
        return BYTES + owner.name().length();
    }

    /** Notes a change, and returns the new ID. */
    final StateId advance() {
        id = id.next();
        return id;
    }

    /** All the opens of one file by one owner. */
    static final class Open extends Holding {
        final Map<Owner, LockSet> lockSets = new TreeMap<>();

        private Share share = Share.NONE;

        /** The user whose permission was checked last. */
        int uid;

        Open(Client client, OpenFile file, Owner owner) {
            super(client, file, owner);
        }

        Share share() {
            return share;
        }

        void setShare(Share changed) {
            file.onShareChanged(share, changed);
            share = changed;
        }
    }

    /** The locks that one owner has taken through one open. */
    static final class LockSet extends Holding implements Ranges.Listener {
        final Open open;
        final LockOwner lockOwner;
        final Ranges ranges = new Ranges(this);

        LockSet(Open open, Owner owner, LockOwner lockOwner) {
            super(open.client, open.file, owner);
            this.open = open;
            this.lockOwner = lockOwner;
        }

        @Override
        public void onAdded(Range range) {
            file.treeFor(range).add(range, this);
            lockOwner.setsByFirst.put(range.first(), this);
        }

        @Override
        public void onRemoved(Range range) {
            file.treeFor(range).remove(range, this);
            lockOwner.setsByFirst.remove(range.first());
        }
    }
}
