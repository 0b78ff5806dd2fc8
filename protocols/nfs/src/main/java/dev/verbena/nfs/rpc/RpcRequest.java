package dev.verbena.nfs.rpc;

import dev.verbena.Region;
import dev.verbena.nfs.xdr.XdrWriter;
import java.lang.foreign.MemorySegment;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** A call that a client makes. Its buffers belong to the transport until {@link #reply} is done. */
public final class RpcRequest {
    /** Enough for any call of NFS or MOUNT. */
    public static final int USUAL_HEAD = 8192;

    /** Enough for the two longest ACLs. */
    public static final int MAX_HEAD = 25 * 1024;

    public static final int MAX_REPLY = 65_536;

    /** Enough for any fixed-size result, with its RPC header. */
    public static final int SHORT_REPLY = 512;

    public final int xid;

    /** The message so far, to which the caller adds the arguments. */
    public final XdrWriter head;

    public final CompletableFuture<RpcReply> reply = new CompletableFuture<>();

    /** The opaque that ends the arguments. */
    public @Nullable Bulk source;
    /** Where the opaque goes that ends the results. */
    public @Nullable Bulk sink;
    /** How long the reply can be, without what goes to the sink. */
    public int replyLimit = SHORT_REPLY;
    /** Whether it was sent and has no answer, so that the server may still run it. Only {@link PendingRequests} changes it. */
    public volatile boolean inDoubt;

    private RpcRequest(int xid, XdrWriter head) {
        this.xid = xid;
        this.head = head;
    }

    /** The credentials are the parameters of AUTH_SYS, or no bytes for AUTH_NONE. */
    RpcRequest(int xid, int program, int version, int procedure, byte[] credentials, int headBytes) {
        this(xid, new XdrWriter(headBytes));
        head.putInt(xid)
                .putInt(Rpc.CALL)
                .putInt(Rpc.VERSION)
                .putInt(program)
                .putInt(version)
                .putInt(procedure);
        head.putInt(credentials.length == 0 ? Rpc.AUTH_NONE : Rpc.AUTH_SYS).putOpaque(credentials);
        head.putInt(Rpc.AUTH_NONE).putInt(0);
    }

    /** Returns the same message with the same XID, to send again after this one has failed. */
    public RpcRequest repeat() {
        RpcRequest copy = new RpcRequest(xid, head);
        copy.source = source;
        copy.sink = sink;
        copy.replyLimit = replyLimit;
        copy.inDoubt = inDoubt;
        return copy;
    }

    /** Ends the arguments with an opaque. */
    public void endWith(Bulk data) {
        head.putInt(data.length());
        source = data;
    }

    /** File data in registered memory. */
    public record Bulk(Region region, int offset, int length) {
        public MemorySegment bytes() {
            return region.segment().asSlice(offset, length);
        }
    }
}
