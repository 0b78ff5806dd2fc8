package dev.verbena.nfs.client;

import dev.verbena.common.BufferPool;
import dev.verbena.nfs.FileHandle;
import dev.verbena.nfs.Node;
import dev.verbena.nfs.Volume;
import dev.verbena.nfs.v3.Nfs3Types;
import dev.verbena.nfs.v3.Procedure;
import dev.verbena.nfs.xdr.XdrReader;
import java.io.IOException;

/** A mounted export: its connection, its buffers, and the sizes that its server takes. Thread-safe. */
public final class MountedExport {
    private static final int FSF3_CANSETTIME = 0x10;

    final Nfs3Caller calls;
    final BufferPool buffers;
    final TransferSize readSize;
    final TransferSize writeSize;
    final int listingBytes;
    final boolean setsTimes;

    private final FileHandle top;

    public MountedExport(Nfs3Caller calls, BufferPool buffers, FileHandle top) throws IOException {
        this.calls = calls;
        this.buffers = buffers;
        this.top = top;
        FsInfo info = calls.call(Procedure.FSINFO, top, null, _ -> {}, (in, _) -> getInfo(in));
        readSize = new TransferSize(info.rtmax);
        writeSize = new TransferSize(info.wtmax);
        listingBytes = info.dtpref == 0
                ? DirectoryReader.MAX_BYTES
                : Math.clamp(info.dtpref, DirectoryReader.MIN_BYTES, DirectoryReader.MAX_BYTES);
        setsTimes = (info.properties & FSF3_CANSETTIME) != 0;
    }

    private static FsInfo getInfo(XdrReader in) {
        Nfs3Types.getOptional(in);
        long rtmax = in.getUnsigned();
        in.skip(2 * Integer.BYTES);
        long wtmax = in.getUnsigned();
        in.skip(2 * Integer.BYTES);
        long dtpref = in.getUnsigned();
        in.skip(2 * Long.BYTES);
        return new FsInfo(rtmax, wtmax, dtpref, in.getInt());
    }

    public RemoteNode node(FileHandle handle) {
        return new RemoteNode(this, handle, null);
    }

    boolean isTop(FileHandle handle) {
        return handle.equals(top);
    }

    public Volume.Space space() throws IOException {
        return calls.call(Procedure.FSSTAT, top, null, _ -> {}, (in, _) -> {
            Nfs3Types.getOptional(in);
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

    /** From the results of FSINFO (RFC 1813, 3.3.19). */
    private record FsInfo(long rtmax, long wtmax, long dtpref, int properties) {}
}
