package dev.verbena.run;

import static dev.verbena.rdmacore.ffi.Constants.IBV_EVENT_SRQ_LIMIT_REACHED;
import static dev.verbena.rdmacore.ffi.Constants.IBV_SRQ_LIMIT;

import dev.verbena.RdmaException;
import dev.verbena.SharedReceiveQueue;
import dev.verbena.rdmacore.ffi.VerbsStructs.DeviceAttr;
import dev.verbena.rdmacore.ffi.VerbsStructs.Srq;
import dev.verbena.rdmacore.ffi.VerbsStructs.SrqAttr;
import dev.verbena.rdmacore.ffi.VerbsStructs.SrqInitAttr;

/** A shared receive queue. */
final class IbvSrq extends IbvObject {
    final IbvPd pd;
    final SharedReceiveQueue queue;
    final ReceivePoster receives;

    private final int depth;
    private final int elements;

    /** 0 unless it is armed. */
    private volatile int limit;

    IbvSrq(long address, IbvPd pd, long attr) throws Refusal, RdmaException {
        super(pd.context, address, pd);
        this.pd = pd;
        Refusal.requirePointer(attr, "srq_init_attr");
        depth = Refusal.requireAtMost(SrqInitAttr.MAX_WR.get(attr), adapter.limits.of(DeviceAttr.MAX_SRQ_WR), "max_wr");
        elements = Math.max(
                1,
                Refusal.requireAtMost(
                        SrqInitAttr.MAX_SGE.get(attr), adapter.limits.of(DeviceAttr.MAX_SRQ_SGE), "max_sge"));
        queue = pd.domain.createSharedReceiveQueue(depth, elements);
        receives = new ReceivePoster(pd, queue.receiveQueue(), () -> true, depth, elements);
        adapter.asyncEvents.sources.put(queue, this);
        SrqInitAttr.MAX_SGE.set(attr, elements);
        Srq.SRQ_CONTEXT.set(address, SrqInitAttr.SRQ_CONTEXT.get(attr));
        Srq.PD.set(address, pd.address);
    }

    void modify(long attr, int mask) throws Refusal, RdmaException {
        if ((mask & ~IBV_SRQ_LIMIT) != 0) {
            throw Refusal.unsupported("resizing a shared receive queue");
        }
        if (mask != 0) {
            limit = Refusal.requireAtMost(
                    SrqAttr.SRQ_LIMIT.get(Refusal.requirePointer(attr, "attr")), depth, "srq_limit");
            if (limit > 0) {
                queue.requestEventBelow(limit, adapter.asyncEvents.queue);
            }
        }
    }

    /** A limit of 0 may have withdrawn the request. */
    void onLimitReached() {
        if (limit > 0) {
            limit = 0;
            context.events.add(this, IBV_EVENT_SRQ_LIMIT_REACHED);
        }
    }

    void query(long attr) throws Refusal {
        SrqAttr.MAX_WR.set(Refusal.requirePointer(attr, "attr"), depth);
        SrqAttr.MAX_SGE.set(attr, elements);
        SrqAttr.SRQ_LIMIT.set(attr, limit);
    }

    @Override
    void release() {
        adapter.asyncEvents.sources.remove(queue);
        queue.close();
        receives.watched.onEmptied();
    }

    @Override
    public String toString() {
        return "shared receive queue";
    }
}
