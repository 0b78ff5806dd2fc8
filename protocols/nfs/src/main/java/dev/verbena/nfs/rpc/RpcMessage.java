package dev.verbena.nfs.rpc;

import dev.verbena.Region;
import dev.verbena.common.BufferPool;
import dev.verbena.nfs.xdr.XdrWriter;
import java.lang.foreign.MemorySegment;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** A whole RPC message, on the heap or at the start of a pooled buffer. One thread at a time has it, and releases it. */
public final class RpcMessage {
    public final MemorySegment bytes;
    public final List<XdrWriter.Range> placeable;
    private final @Nullable BufferPool pool;
    private @Nullable Region buffer;

    public RpcMessage(
            MemorySegment bytes, List<XdrWriter.Range> placeable, @Nullable BufferPool pool, @Nullable Region buffer) {
        this.bytes = bytes;
        this.placeable = placeable;
        this.pool = pool;
        this.buffer = buffer;
    }

    public static RpcMessage onHeap(MemorySegment bytes) {
        return new RpcMessage(bytes, List.of(), null, null);
    }

    public static RpcMessage in(BufferPool pool, Region buffer, int length, List<XdrWriter.Range> placeable) {
        return new RpcMessage(buffer.segment().asSlice(0, length), placeable, pool, buffer);
    }

    public int length() {
        return (int) bytes.byteSize();
    }

    /** Returns the region, which a message has unless it is on the heap or was released. */
    public @Nullable Region buffer() {
        return buffer;
    }

    public void release() {
        if (pool != null && buffer != null) {
            pool.give(buffer);
            buffer = null;
        }
    }
}
