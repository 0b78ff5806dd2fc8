package dev.verbena.nfs.state;

import dev.verbena.nfs.FileHandle;
import java.util.ArrayList;
import java.util.List;

/** What a stateid stands for. Guarded by its {@link Clients}. */
abstract sealed class Holding {
    /** Roughly what one costs on the heap, with its file's handle and the entries that lead to it. */
    private static final int BYTES = 512;

    final Client client;
    final FileHandle file;
    final Owner owner;
    StateId id;

    private Holding(Client client, FileHandle file, Owner owner) {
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

    final boolean belongsTo(Client other, Owner name) {
        return client.equals(other) && owner.equals(name);
    }

    /** All the opens of one file by one owner. */
    static final class Open extends Holding {
        final List<LockSet> lockSets = new ArrayList<>(0);
        Share share = new Share(0, 0);

        /** The user whose permission was checked last. */
        int uid;

        /** Whether its client was last told that the file is gone. */
        boolean stale;

        Open(Client client, FileHandle file, Owner owner) {
            super(client, file, owner);
        }
    }

    /** The locks that one owner has taken through one open. */
    static final class LockSet extends Holding {
        final Open open;
        final Ranges ranges = new Ranges();

        LockSet(Open open, Owner owner) {
            super(open.client, open.file, owner);
            this.open = open;
        }
    }
}
