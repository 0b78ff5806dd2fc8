package dev.verbena.nfs.state;

import dev.verbena.nfs.xdr.XdrReader;
import dev.verbena.nfs.xdr.XdrWriter;

/**
 * Names an open, or a set of locks (8.2).
 *
 * @param client with {@code serial}, the RFC's "other"
 */
public record StateId(int seqid, int client, long serial) {
    public static final int BYTES = 16;
    public static final StateId ANONYMOUS = new StateId(0, 0, 0);
    public static final StateId READ_BYPASS = new StateId(-1, -1, -1);
    public static final StateId CURRENT = new StateId(1, 0, 0);
    public static final StateId INVALID = new StateId(-1, 0, 0);

    public static StateId decode(XdrReader in) {
        return new StateId(in.getInt(), in.getInt(), in.getLong());
    }

    public void encode(XdrWriter out) {
        out.putInt(seqid).putInt(client).putLong(serial);
    }

    /** Returns the ID that stands for whichever version is the latest. */
    public StateId latest() {
        return new StateId(0, client, serial);
    }

    StateId next() {
        return new StateId(seqid == -1 ? 1 : seqid + 1, client, serial);
    }
}
