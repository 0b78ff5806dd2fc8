package dev.verbena.nfs.rpc;

import dev.verbena.PooledBuffer;
import dev.verbena.Region;
import dev.verbena.nfs.xdr.XdrWriter;
import java.lang.foreign.MemorySegment;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** A whole RPC message, on the heap or at the start of a pooled buffer. One thread at a time has it, and releases it. */
public final class RpcMessage {
    public final MemorySegment bytes;
    public final List<XdrWriter.Range> placeable;
    private @Nullable PooledBuffer buffer;

    public RpcMessage(MemorySegment bytes, List<XdrWriter.Range> placeable, @Nullable PooledBuffer buffer) {
        this.bytes = bytes;
        this.placeable = placeable;
        this.buffer = buffer;
    }

    public static RpcMessage onHeap(MemorySegment bytes) {
        return new RpcMessage(bytes, List.of(), null);
    }

    public static RpcMessage in(PooledBuffer buffer, int length, List<XdrWriter.Range> placeable) {
        return new RpcMessage(buffer.segment().asSlice(0, length), placeable, buffer);
    }

    public int length() {
        return (int) bytes.byteSize();
    }

    /** Returns the region, which a message has unless it is on the heap or was released. */
    public @Nullable Region buffer() {
        return buffer == null ? null : buffer.region();
    }

    public void release() {
        if (buffer != null) {
            buffer.close();
            buffer = null;
        }
    }
}
