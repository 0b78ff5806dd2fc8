package dev.verbena.nfs.client;

import dev.verbena.common.BufferPool;
import dev.verbena.nfs.FileHandle;
import dev.verbena.nfs.Node;
import dev.verbena.nfs.Volume;
import dev.verbena.nfs.rpc.Rpc;
import dev.verbena.nfs.v3.Procedure;
import dev.verbena.nfs.v3.Types;
import dev.verbena.nfs.xdr.XdrReader;
import java.io.IOException;

/** A mounted export: its connection, its buffers, and the sizes that its server takes. Thread-safe. */
public final class Remote {
    final Calls calls;
    final BufferPool buffers;
    final int readSize;
    final int writeSize;

    private final FileHandle top;

    public Remote(Calls calls, BufferPool buffers, FileHandle top) throws IOException {
        this.calls = calls;
        this.buffers = buffers;
        this.top = top;
        int[] sizes = calls.call(Procedure.FSINFO, top, null, _ -> {}, (in, _) -> {
            Types.getOptional(in);
            int read = size(in);
            in.skip(2 * Integer.BYTES);
            return new int[] {read, size(in)};
        });
        readSize = sizes[0];
        writeSize = sizes[1];
    }

    private static int size(XdrReader in) {
        return Math.clamp(in.getUnsigned(), 1, Rpc.MAX_DATA);
    }

    public RemoteNode node(FileHandle handle) {
        return new RemoteNode(this, handle);
    }

    boolean isTop(FileHandle handle) {
        return handle.equals(top);
    }

    public Volume.Space space() throws IOException {
        return calls.call(Procedure.FSSTAT, top, null, _ -> {}, (in, _) -> {
            Types.getOptional(in);
            return new Volume.Space(in.getLong(), in.getLong(), in.getLong(), in.getLong(), in.getLong());
        });
    }

    /** Returns a node as this client's, or throws. */
    public RemoteNode own(Node node) {
        if (node instanceof RemoteNode remote && remote.belongsTo(this)) {
            return remote;
        }
        throw new IllegalArgumentException("the node is not one of this client's");
    }
}
