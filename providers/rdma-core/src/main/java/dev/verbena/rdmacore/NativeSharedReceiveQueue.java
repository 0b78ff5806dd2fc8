package dev.verbena.rdmacore;

import static dev.verbena.rdmacore.ffi.Constants.IBV_SRQ_LIMIT;
import static dev.verbena.rdmacore.ffi.Constants.IBV_WC_SUCCESS;

import dev.verbena.Opcode;
import dev.verbena.RdmaException;
import dev.verbena.rdmacore.ffi.CallFailed;
import dev.verbena.rdmacore.ffi.Downcalls;
import dev.verbena.rdmacore.ffi.ErrorMapping;
import dev.verbena.rdmacore.ffi.NativeHandle;
import dev.verbena.rdmacore.ffi.Symbol;
import dev.verbena.rdmacore.ffi.VerbsStructs.Context;
import dev.verbena.rdmacore.ffi.VerbsStructs.SrqAttr;
import dev.verbena.rdmacore.ffi.VerbsStructs.SrqInitAttr;
import dev.verbena.rdmacore.ffi.VerbsStructs.Wc;
import dev.verbena.spi.SharedReceiveQueueDriver;
import dev.verbena.spi.WorkQueue;
import dev.verbena.spi.WorkRequest;
import java.lang.foreign.Arena;
import org.jspecify.annotations.Nullable;

/**
 * An {@code ibv_srq}. Only the adapter knows which queue pair has consumed a receive, so its flush completions are used
 * here, unlike in {@link NativeWorkQueue}.
 *
 * <p>Posting takes this object's monitor. Completions arrive under the monitor of their completion queue, and the set
 * of queue pairs changes under the device's lock.
 */
final class NativeSharedReceiveQueue implements SharedReceiveQueueDriver, WorkQueueTable.CompletionSink {
    final NativeHandle handle;
    final Runnable onLow;

    private final NativeDevice device;
    private final WorkQueue queue;
    private final ReceivePoster poster;
    private final long tag;

    private final NumberTable<NativeQueuePair> queuePairs = new NumberTable<>();

    /** Reports the flushed receives of queue pairs that are already removed. */
    private volatile @Nullable NativeQueuePair lastRemoved;

    private long posted;
    private volatile boolean closed;

    NativeSharedReceiveQueue(NativeDomain domain, WorkQueue queue, Runnable onLow) throws CallFailed {
        this.device = domain.device;
        this.queue = queue;
        this.onLow = onLow;
        poster = new ReceivePoster(device.adapter, queue, Context.POST_SRQ_RECV.function(device.context.address), true);
        try (Arena arena = Arena.ofConfined()) {
            long wanted = Downcalls.allocate(arena, SrqInitAttr.BYTES);
            SrqInitAttr.MAX_WR.set(wanted, queue.depth());
            SrqInitAttr.MAX_SGE.set(wanted, queue.maxSegments());
            handle = device.libraries.createIn(domain.handle, Symbol.IBV_CREATE_SRQ, Symbol.IBV_DESTROY_SRQ, wanted);
        }
        tag = device.workQueues.add(this);
        device.asyncEvents.sharedQueues.put(handle.address, this);
    }

    /** Under the device's lock, as is {@link #remove}. */
    void add(NativeQueuePair queuePair) {
        queuePairs.remove(queuePair.number(), queuePair);
        queuePairs.add(queuePair.number(), queuePair);
    }

    void remove(NativeQueuePair queuePair) {
        lastRemoved = queuePair;
        queuePairs.remove(queuePair.number(), queuePair);
    }

    @Override
    public synchronized void flush() {
        long published = queue.published();
        int error = closed ? 0 : poster.post(handle.address, tag, posted, published);
        posted = published;
        if (error != 0) {
            queuePairs.forEach(queuePair -> queuePair.onRefused(error));
        }
    }

    @Override
    public void onCompletion(long completion, int slot, NativeCompletionQueue completions) {
        NativeQueuePair queuePair = queuePairs.find(Wc.QP_NUM.get(completion));
        WorkRequest request = queue.inSlot(slot);
        int code = Wc.STATUS.get(completion);
        if (queuePair != null && code == IBV_WC_SUCCESS) {
            ReceivePoster.complete(request, completion, queuePair);
            queuePair.early.add(request);
            return;
        }
        NativeQueuePair reporter = queuePair != null ? queuePair : lastRemoved;
        if (reporter == null) {
            return;
        }
        request.complete(reporter.events, Opcode.RECEIVE, ErrorMapping.statusOf(code), 0, 0);
        if (queuePair == null) {
            // The reporting queue pair may have been reset, so this completion must not fail its new connection.
            completions.add(request, true);
            return;
        }
        queuePair.onRequestFailed(ErrorMapping.ofCompletion(device.libraries, code, "a RECEIVE"));
        queuePair.termination.afterEnd(() -> {
            synchronized (completions) {
                completions.add(request, true);
            }
        });
    }

    @Override
    public void armLowWatermark(int watermark) throws RdmaException {
        device.attempt("set the watermark of a shared receive queue", () -> {
            // The core holds no lock for this, so a close may have come in between.
            if (closed) {
                throw new IllegalStateException("the shared receive queue is closed");
            }
            try (Arena arena = Arena.ofConfined()) {
                long attributes = Downcalls.allocate(arena, SrqAttr.BYTES);
                SrqAttr.SRQ_LIMIT.set(attributes, watermark);
                device.libraries.check(Symbol.IBV_MODIFY_SRQ, handle.address, attributes, IBV_SRQ_LIMIT);
                return this;
            }
        });
    }

    @Override
    public void close() {
        synchronized (this) {
            closed = true;
        }
        device.locked(() -> {
            device.workQueues.remove(tag);
            device.asyncEvents.sharedQueues.remove(handle.address);
        });
        handle.close();
    }
}
