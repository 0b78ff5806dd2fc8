package dev.verbena.run;

import static dev.verbena.rdmacore.ffi.Constants.IBV_MW_TYPE_2;
import static dev.verbena.rdmacore.ffi.Constants.IBV_QPT_RC;
import static dev.verbena.rdmacore.ffi.Constants.IBV_QPT_UD;
import static dev.verbena.rdmacore.ffi.Constants.IBV_SEND_FENCE;
import static dev.verbena.rdmacore.ffi.Constants.IBV_SEND_SIGNALED;
import static dev.verbena.rdmacore.ffi.Constants.IBV_WC_BIND_MW;
import static dev.verbena.rdmacore.ffi.Constants.IBV_WC_LOCAL_INV;
import static dev.verbena.rdmacore.ffi.Constants.IBV_WR_ATOMIC_CMP_AND_SWP;
import static dev.verbena.rdmacore.ffi.Constants.IBV_WR_ATOMIC_FETCH_AND_ADD;
import static dev.verbena.rdmacore.ffi.Constants.IBV_WR_BIND_MW;
import static dev.verbena.rdmacore.ffi.Constants.IBV_WR_LOCAL_INV;
import static dev.verbena.rdmacore.ffi.Constants.IBV_WR_RDMA_READ;
import static dev.verbena.rdmacore.ffi.Constants.IBV_WR_RDMA_WRITE;
import static dev.verbena.rdmacore.ffi.Constants.IBV_WR_RDMA_WRITE_WITH_IMM;
import static dev.verbena.rdmacore.ffi.Constants.IBV_WR_SEND;
import static dev.verbena.rdmacore.ffi.Constants.IBV_WR_SEND_WITH_IMM;
import static dev.verbena.rdmacore.ffi.Constants.IBV_WR_SEND_WITH_INV;
import static dev.verbena.rdmacore.ffi.StructMember.MEMORY;
import static dev.verbena.run.TransferStager.fetches;
import static dev.verbena.run.TransferStager.isInline;
import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;

import dev.verbena.LimitExceededException;
import dev.verbena.QueuePairState;
import dev.verbena.RdmaException;
import dev.verbena.SendQueue;
import dev.verbena.StagedSend;
import dev.verbena.Status;
import dev.verbena.rdmacore.ffi.VerbsStructs.DeviceAttr;
import dev.verbena.rdmacore.ffi.VerbsStructs.SendWr;
import dev.verbena.run.guard.CallSite;
import dev.verbena.run.guard.Check;
import dev.verbena.run.guard.Mistake;
import dev.verbena.run.guard.Posted;
import java.util.ArrayList;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import org.jspecify.annotations.Nullable;

/**
 * Posts lists of {@code struct ibv_send_wr} to a queue pair. Thread-safe.
 *
 * <p>A window is bound or invalidated as its request is posted. Only the completion waits for its turn.
 *
 * <p>A program may post as soon as {@code rdma_accept} returns, but the device takes requests only once the peer has answered. Until then
 * they are held here, and count as posted when the handshake ends.
 */
final class SendPoster {
    final WatchedQueue watched;

    private final IbvQp qp;
    private final SendQueue queue;
    private final int depth;
    private final boolean signalsAll;
    private final ScatterGatherList list;
    private final TransferStager transfers;

    /** What the signalled requests that send nothing complete as, in their order. */
    private final Queue<Integer> localOpcodes = new ConcurrentLinkedQueue<>();

    /** Whether a request is bound to fail, so that those behind it must have no effect. */
    volatile boolean isDoomed;

    /** Where {@code ibv_wr_start} was called last. Only the guard is told of that. */
    private volatile @Nullable CallSite batchBegunAt;

    /** Null unless an accepted connection's handshake is under way. Guarded by this monitor. */
    private @Nullable List<SavedSend> held;

    SendPoster(IbvQp qp, int depth, int elements, int inlineBytes, boolean signalsAll) {
        this.qp = qp;
        this.depth = depth;
        this.signalsAll = signalsAll;
        queue = qp.queuePair.sendQueue();
        list = new ScatterGatherList(qp.pd, elements);
        transfers = new TransferStager(qp, list, inlineBytes);
        watched = new WatchedQueue(qp.adapter, qp::isLive);
    }

    void onBatchBegun() {
        batchBegunAt = CallSite.current();
    }

    /** Carries out {@code ibv_wr_complete}. */
    void postBatch(long first) throws Refusal, RdmaException {
        CallSite begun = batchBegunAt;
        CallSite now = begun == null ? null : CallSite.current();
        if (begun != null && now != null && now.thread != begun.thread) {
            qp.adapter.explanations.give(new Mistake(
                            Check.THREAD,
                            "ibv_wr_start has locked " + qp
                                    + " on one thread, and ibv_wr_complete unlocks it on another",
                            "begin and end a batch on one thread")
                    .with("begun", begun)
                    .here("completed"));
        }
        postWhole(first, IBV_MW_TYPE_2);
    }

    /** Posts the requests before the first that is refused, and leaves the address of that one at {@code refusedOut}. */
    synchronized void post(long first, long refusedOut) throws Refusal, RdmaException {
        try {
            for (long wr = first; wr != 0; wr = SendWr.NEXT.get(wr)) {
                MEMORY.set(JAVA_LONG_UNALIGNED, refusedOut, wr);
                check(wr, 0, IBV_MW_TYPE_2);
                stageOrHold(wr);
            }
        } finally {
            queue.flush();
        }
    }

    /** Posts all the requests or none. {@code windowType} is the type of window that they may bind. */
    synchronized void postWhole(long first, int windowType) throws Refusal, RdmaException {
        int before = 0;
        for (long wr = first; wr != 0; wr = SendWr.NEXT.get(wr)) {
            check(wr, before++, windowType);
        }
        try {
            for (long wr = first; wr != 0; wr = SendWr.NEXT.get(wr)) {
                stageOrHold(wr);
            }
        } finally {
            queue.flush();
        }
    }

    /** Holds the requests that are posted from now on, until {@link #releaseHeld}. */
    synchronized void hold() {
        held = new ArrayList<>();
    }

    /** Gives the held requests to the device, which flushes them if the handshake has failed. */
    synchronized void releaseHeld() {
        List<SavedSend> requests = held;
        held = null;
        if (requests == null) {
            return;
        }
        try {
            if (!requests.isEmpty() && takesRequests()) {
                requests.forEach(request -> stageHeld(request.address));
                queue.flush();
            }
        } finally {
            requests.forEach(SavedSend::close);
        }
    }

    /** A queue pair that is being destroyed gives no completions. */
    synchronized void dropHeld() {
        if (held != null) {
            held.forEach(SavedSend::close);
            held = null;
        }
    }

    /** The post has returned, so a refusal can only be told by a completion. */
    private void stageHeld(long wr) {
        try {
            stage(wr);
        } catch (Refusal | RdmaException | LimitExceededException refused) {
            LocalError error = new LocalError(Status.LOCAL_OPERATION_ERROR, String.valueOf(refused.getMessage()));
            var _ = stageFailing(watched.onPosted(SendWr.WR_ID.get(wr), Posted.Use.SOURCE, true, list), error);
        }
    }

    private void stageOrHold(long wr) throws Refusal, RdmaException {
        if (held == null) {
            stage(wr);
            return;
        }
        int opcode = SendWr.OPCODE.get(wr);
        boolean isLocal = opcode == IBV_WR_BIND_MW || opcode == IBV_WR_LOCAL_INV;
        held.add(new SavedSend(wr, isLocal ? 0 : SendWr.NUM_SGE.get(wr), isInline(wr, opcode)));
    }

    private boolean takesRequests() {
        QueuePairState state = qp.queuePair.state();
        return state == QueuePairState.READY_TO_SEND || state == QueuePairState.ERROR;
    }

    /** Throws if an adapter would refuse the request at the post, behind so many others. */
    private void check(long wr, int before, int windowType) throws Refusal {
        if (held == null && !takesRequests()) {
            throw Refusal.invalid(
                    "the queue pair is in state " + qp.queuePair.state() + "; bring it to IBV_QPS_RTS first");
        }
        if (queue.depth() - queue.available() + (held == null ? 0 : held.size()) + before >= depth) {
            throw watched.full("the send queue of " + qp, depth);
        }
        int opcode = SendWr.OPCODE.get(wr);
        if (!isKnown(opcode)) {
            throw Refusal.invalid("this type of queue pair has no opcode " + opcode);
        }
        if (fetches(opcode)) {
            requireFetchable(opcode, SendWr.NUM_SGE.get(wr));
        }
        if (opcode == IBV_WR_BIND_MW && qp.adapter.mws.get(SendWr.MW.get(wr)).type != windowType) {
            throw Refusal.invalid("a window of type 1 is bound by ibv_bind_mw, and one of type 2 by a request");
        }
        if (opcode != IBV_WR_BIND_MW && opcode != IBV_WR_LOCAL_INV) {
            list.requireFits(SendWr.SG_LIST.get(wr), SendWr.NUM_SGE.get(wr));
            transfers.requireInlineFits(wr, opcode);
        }
        if (qp.type == IBV_QPT_UD) {
            var _ = qp.adapter.ahs.get(SendWr.AH.get(wr));
        }
    }

    private void requireFetchable(int opcode, int elements) throws Refusal {
        if (opcode == IBV_WR_RDMA_READ) {
            Refusal.requireAtMost(elements, qp.adapter.limits.of(DeviceAttr.MAX_SGE_RD), "num_sge of a Read");
        } else if (qp.adapter.limits.of(DeviceAttr.ATOMIC_CAP) == 0) {
            throw Refusal.invalid("the device has no atomics");
        }
    }

    private boolean isKnown(int opcode) {
        return switch (opcode) {
            case IBV_WR_SEND -> true;
            case IBV_WR_SEND_WITH_IMM -> !qp.adapter.isIwarp;
            case IBV_WR_RDMA_WRITE, IBV_WR_RDMA_WRITE_WITH_IMM, IBV_WR_BIND_MW, IBV_WR_LOCAL_INV ->
                qp.type != IBV_QPT_UD;
            case IBV_WR_RDMA_READ, IBV_WR_ATOMIC_CMP_AND_SWP, IBV_WR_ATOMIC_FETCH_AND_ADD, IBV_WR_SEND_WITH_INV ->
                qp.type == IBV_QPT_RC;
            default -> false;
        };
    }

    private void stage(long wr) throws Refusal, RdmaException {
        int opcode = SendWr.OPCODE.get(wr);
        int flags = SendWr.SEND_FLAGS.get(wr);
        boolean isSignalled = signalsAll || (flags & IBV_SEND_SIGNALED) != 0;
        boolean isLocal = opcode == IBV_WR_BIND_MW || opcode == IBV_WR_LOCAL_INV;
        list.read(
                SendWr.SG_LIST.get(wr), isLocal || isInline(wr, opcode) ? 0 : SendWr.NUM_SGE.get(wr), fetches(opcode));
        long id = watched.onPosted(
                SendWr.WR_ID.get(wr), fetches(opcode) ? Posted.Use.TARGET : Posted.Use.SOURCE, isSignalled, list);
        StagedSend staged;
        try {
            list.requireValid();
            staged = isLocal ? stageLocal(wr, id, opcode, isSignalled) : transfers.stage(wr, id, opcode, flags);
        } catch (LocalError error) {
            staged = stageFailing(id, error);
        } catch (Refusal | RdmaException | RuntimeException e) {
            watched.onWithdrawn(id);
            throw e;
        }
        if ((flags & IBV_SEND_FENCE) != 0) {
            staged.fenced();
        }
        if (!isSignalled) {
            staged.unsignalled();
        }
    }

    private StagedSend stageFailing(long id, LocalError error) {
        watched.onBoundToFail(id, "a request of " + qp, error);
        isDoomed = true;
        return queue.nop(id).failing(error.status);
    }

    private StagedSend stageLocal(long wr, long id, int opcode, boolean isSignalled)
            throws Refusal, LocalError, RdmaException {
        if (!isDoomed && qp.queuePair.state() != QueuePairState.ERROR) {
            if (opcode == IBV_WR_BIND_MW) {
                qp.adapter.mws.get(SendWr.MW.get(wr)).bind(qp, SendWr.MW_RKEY.get(wr), SendWr.BIND_INFO.address(wr));
            } else {
                IbvMw.invalidate(qp, SendWr.INVALIDATE_RKEY.get(wr));
            }
            if (isSignalled) {
                localOpcodes.add(opcode == IBV_WR_BIND_MW ? IBV_WC_BIND_MW : IBV_WC_LOCAL_INV);
            }
        }
        return queue.nop(id);
    }

    /** Called for each successful completion of such a request, by the thread that polls. */
    int takeLocalOpcode() {
        return localOpcodes.remove();
    }

    synchronized boolean isIdle() {
        return queue.available() == queue.depth();
    }

    synchronized void onEmptied() {
        watched.onEmptied();
        localOpcodes.clear();
    }
}
