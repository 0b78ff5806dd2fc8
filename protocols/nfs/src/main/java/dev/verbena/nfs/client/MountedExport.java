package dev.verbena.nfs.client;

import dev.verbena.BufferPool;
import dev.verbena.nfs.FileHandle;
import dev.verbena.nfs.Node;
import dev.verbena.nfs.Volume;
import dev.verbena.nfs.rpc.CallRefusedException;
import dev.verbena.nfs.rpc.Rpc;
import dev.verbena.nfs.v3.Procedure;
import dev.verbena.nfs.xdr.XdrReader;
import java.io.IOException;

/** A mounted export: its connection, its buffers, and the sizes that its server takes. Thread-safe. */
public final class MountedExport {
    private static final int FSINFO_BYTES = 48;
    private static final int FSF3_CANSETTIME = 0x10;

    final Nfs3Caller calls;
    final BufferPool buffers;
    final TransferSize readSize;
    final TransferSize writeSize;
    final int listingBytes;
    final boolean setsTimes;

    final FileHandle top;

    public MountedExport(Nfs3Caller calls, BufferPool buffers, FileHandle top) throws IOException {
        this.calls = calls;
        this.buffers = buffers;
        this.top = top;
        // RFC 1813, 3.3.19.
        XdrReader in = ask(Procedure.FSINFO, FSINFO_BYTES);
        readSize = new TransferSize(in.getUnsigned());
        in.skip(2 * Integer.BYTES);
        writeSize = new TransferSize(in.getUnsigned());
        in.skip(2 * Integer.BYTES);
        long dtpref = in.getUnsigned();
        listingBytes = dtpref == 0
                ? DirectoryReader.MAX_BYTES
                : Math.clamp(dtpref, DirectoryReader.MIN_BYTES, DirectoryReader.MAX_BYTES);
        in.skip(2 * Long.BYTES);
        setsTimes = (in.getInt() & FSF3_CANSETTIME) != 0;
    }

    private XdrReader ask(Procedure procedure, int bytes) throws IOException {
        return calls.query(procedure, top, _ -> {}, in -> new XdrReader(in.getFixed(bytes)));
    }

    public RemoteNode node(FileHandle handle) {
        return new RemoteNode(this, handle, null);
    }

    public Volume.Space space() throws IOException {
        XdrReader in = ask(Procedure.FSSTAT, 5 * Long.BYTES);
        return new Volume.Space(in.getLong(), in.getLong(), in.getLong(), in.getLong(), in.getLong());
    }

    /** Returns a node as this client's, or throws. */
    public RemoteNode own(Node node) {
        if (node instanceof RemoteNode own && equals(own.remote)) {
            return own;
        }
        throw new IllegalArgumentException("the node is not one of this client's");
    }

    /** The most bytes that a server takes in one READ, or in one WRITE. Thread-safe. */
    static final class TransferSize {
        /** Stands in for a maximum of 0. A server that refuses a chunk this small does not mind its size. */
        private static final int SMALL = 4096;

        volatile int bytes;

        TransferSize(long maximum) {
            bytes = maximum == 0 ? SMALL : (int) Math.min(maximum, Rpc.MAX_DATA);
        }

        /** Halves the size after ERR_CHUNK, since FSINFO need not know the transport's limit. Otherwise throws the refusal. */
        synchronized void shrinkOrThrow(int refusedBytes, CallRefusedException refusal) throws CallRefusedException {
            if (refusal.kind != CallRefusedException.Kind.CHUNKS || refusedBytes <= SMALL) {
                throw refusal;
            }
            bytes = Math.min(bytes, Math.max(SMALL, Integer.highestOneBit(refusedBytes - 1)));
        }
    }
}
