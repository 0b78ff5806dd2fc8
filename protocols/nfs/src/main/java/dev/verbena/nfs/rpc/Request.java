package dev.verbena.nfs.rpc;

import dev.verbena.Region;
import dev.verbena.nfs.xdr.XdrWriter;
import java.lang.foreign.MemorySegment;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** A call that a client makes. Its buffers belong to the transport until {@link #reply} is done. */
public final class Request {
    public static final int MAX_HEAD = 8192;
    public static final int MAX_REPLY = 65_536;

    /** Enough for any fixed-size result, with its RPC header. */
    private static final int SHORT_REPLY = 512;

    public final int xid;

    /** The message so far, to which the caller adds the arguments. */
    public final XdrWriter head = new XdrWriter(MAX_HEAD);

    public final CompletableFuture<Reply> reply = new CompletableFuture<>();

    private @Nullable Bulk source;
    private @Nullable Bulk sink;
    private int replyLimit = SHORT_REPLY;

    Request(int xid, int program, int version, int procedure, byte[] credentials) {
        this.xid = xid;
        head.putInt(xid)
                .putInt(Rpc.CALL)
                .putInt(Rpc.VERSION)
                .putInt(program)
                .putInt(version)
                .putInt(procedure);
        head.putInt(Rpc.AUTH_SYS).putOpaque(credentials).putInt(Rpc.AUTH_NONE).putInt(0);
    }

    /** Ends the arguments with an opaque. */
    public void endWith(Bulk data) {
        head.putInt(data.length());
        source = data;
    }

    /** Says that the results end with an opaque, and where it goes. */
    public void expect(Bulk data) {
        sink = data;
    }

    /** Says how long the reply can be, without what is {@linkplain #expect expected}. */
    public void allowReplyOf(int bytes) {
        replyLimit = bytes;
    }

    public @Nullable Bulk source() {
        return source;
    }

    public @Nullable Bulk sink() {
        return sink;
    }

    public int replyLimit() {
        return replyLimit;
    }

    /** File data in registered memory. */
    public record Bulk(Region region, int offset, int length) {
        public MemorySegment bytes() {
            return region.segment().asSlice(offset, length);
        }
    }
}
