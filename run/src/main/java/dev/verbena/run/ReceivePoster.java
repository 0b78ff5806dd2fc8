package dev.verbena.run;

import static dev.verbena.rdmacore.ffi.StructMember.MEMORY;
import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;

import dev.verbena.ReceiveQueue;
import dev.verbena.StagedReceive;
import dev.verbena.rdmacore.ffi.VerbsStructs.RecvWr;
import dev.verbena.run.guard.Posted;
import java.util.function.BooleanSupplier;

/** Posts lists of {@code struct ibv_recv_wr} to a queue pair's receive queue, or to a shared one. Thread-safe. */
final class ReceivePoster {
    final WatchedQueue watched;

    private final ReceiveQueue queue;
    private final int depth;
    private final ScatterGatherList list;

    /** {@code depth} is what the program was told, which may be 0. */
    ReceivePoster(IbvPd pd, ReceiveQueue queue, BooleanSupplier isLive, int depth, int elements) {
        watched = new WatchedQueue(pd.adapter, isLive);
        this.queue = queue;
        this.depth = depth;
        list = new ScatterGatherList(pd, elements);
    }

    /** Posts the requests before the first that is refused, and leaves the address of that one at {@code refusedOut}. */
    synchronized void post(long first, long refusedOut) throws Refusal {
        try {
            for (long wr = first; wr != 0; wr = RecvWr.NEXT.get(wr)) {
                MEMORY.set(JAVA_LONG_UNALIGNED, refusedOut, wr);
                stage(wr);
            }
        } finally {
            queue.flush();
        }
    }

    private void stage(long wr) throws Refusal {
        if (queue.depth() - queue.available() >= depth) {
            throw watched.full("the receive queue", depth);
        }
        list.requireFits(RecvWr.SG_LIST.get(wr), RecvWr.NUM_SGE.get(wr));
        list.read(RecvWr.SG_LIST.get(wr), RecvWr.NUM_SGE.get(wr), true);
        long id = watched.onPosted(RecvWr.WR_ID.get(wr), Posted.Use.RECEIVE, true, list);
        try {
            stageList(id);
        } catch (RuntimeException e) {
            watched.onWithdrawn(id);
            throw e;
        }
    }

    private void stageList(long id) {
        try {
            list.requireValid();
        } catch (LocalError error) {
            watched.onBoundToFail(id, "a receive", error);
            queue.receive(id).failing(error.status);
            return;
        }
        StagedReceive staged = list.count() == 0
                ? queue.receive(id)
                : queue.receive(id, list.region(0), list.offset(0), list.length(0));
        for (int index = 1; index < list.count(); index++) {
            staged.and(list.region(index), list.offset(index), list.length(index));
        }
    }

    synchronized boolean isIdle() {
        return queue.available() == queue.depth();
    }
}
