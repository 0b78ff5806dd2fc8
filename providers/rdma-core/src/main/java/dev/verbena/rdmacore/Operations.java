package dev.verbena.rdmacore;

import dev.verbena.rdmacore.Verbs.Context;
import java.lang.foreign.MemorySegment;

/** The entries of a context's operation table, which C reaches through inline functions. */
final class Operations {
    final MemorySegment postSend;
    final MemorySegment postReceive;
    final MemorySegment postSharedReceive;
    final MemorySegment poll;
    final MemorySegment requestNotice;
    final MemorySegment allocateWindow;
    final MemorySegment bindWindow;
    final MemorySegment freeWindow;

    Operations(long context) {
        postSend = MemorySegment.ofAddress(Context.POST_SEND.get(context));
        postReceive = MemorySegment.ofAddress(Context.POST_RECV.get(context));
        postSharedReceive = MemorySegment.ofAddress(Context.POST_SRQ_RECV.get(context));
        poll = MemorySegment.ofAddress(Context.POLL_CQ.get(context));
        requestNotice = MemorySegment.ofAddress(Context.REQ_NOTIFY_CQ.get(context));
        allocateWindow = MemorySegment.ofAddress(Context.ALLOC_MW.get(context));
        bindWindow = MemorySegment.ofAddress(Context.BIND_MW.get(context));
        freeWindow = MemorySegment.ofAddress(Context.DEALLOC_MW.get(context));
    }
}
