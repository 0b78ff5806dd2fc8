package dev.verbena.rdmacore.ffi;

import dev.verbena.rdmacore.ffi.VerbsStructs.Context;
import java.lang.foreign.MemorySegment;

/** The entries of a context's operation table, which C reaches through inline functions. */
public final class ContextOps {
    public final MemorySegment postSend;
    public final MemorySegment postReceive;
    public final MemorySegment postSharedReceive;
    public final MemorySegment poll;
    public final MemorySegment requestNotify;
    public final MemorySegment allocateWindow;
    public final MemorySegment bindWindow;
    public final MemorySegment freeWindow;

    public ContextOps(long context) {
        postSend = MemorySegment.ofAddress(Context.POST_SEND.get(context));
        postReceive = MemorySegment.ofAddress(Context.POST_RECV.get(context));
        postSharedReceive = MemorySegment.ofAddress(Context.POST_SRQ_RECV.get(context));
        poll = MemorySegment.ofAddress(Context.POLL_CQ.get(context));
        requestNotify = MemorySegment.ofAddress(Context.REQ_NOTIFY_CQ.get(context));
        allocateWindow = MemorySegment.ofAddress(Context.ALLOC_MW.get(context));
        bindWindow = MemorySegment.ofAddress(Context.BIND_MW.get(context));
        freeWindow = MemorySegment.ofAddress(Context.DEALLOC_MW.get(context));
    }
}
