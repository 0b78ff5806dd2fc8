package dev.verbena.rdmacore;

import static dev.verbena.rdmacore.Constants.IBV_SRQ_LIMIT;
import static dev.verbena.rdmacore.Constants.IBV_WC_SUCCESS;
import static dev.verbena.rdmacore.Constants.IBV_WC_WR_FLUSH_ERR;

import dev.verbena.Opcode;
import dev.verbena.RdmaException;
import dev.verbena.rdmacore.Verbs.SrqAttr;
import dev.verbena.rdmacore.Verbs.SrqInitAttr;
import dev.verbena.rdmacore.Verbs.Wc;
import dev.verbena.spi.SharedReceiveQueueDriver;
import dev.verbena.spi.WorkQueue;
import dev.verbena.spi.WorkRequest;
import java.lang.foreign.Arena;
import org.jspecify.annotations.Nullable;

/** A shared receive queue. Only the adapter knows which queue pair has taken a receive, so here its flush does count. */
final class SharedReceives implements SharedReceiveQueueDriver, Lanes.Lane {
    final Handle handle;

    private final NativeDevice device;
    private final WorkQueue queue;
    private final Runnable onLow;
    private final ReceivePoster poster;
    private final long tag;

    private final NumberTable<NativeQueuePair> users = new NumberTable<>();

    /** Stands in for any that is closed, whose last receive may still be flushed. */
    private volatile @Nullable NativeQueuePair departed;

    private long posted;
    private volatile boolean closed;

    SharedReceives(NativeDomain domain, WorkQueue queue, Runnable onLow) throws CallFailed {
        this.device = domain.device;
        this.queue = queue;
        this.onLow = onLow;
        poster = new ReceivePoster(device.adapter, queue, device.operations.postSharedReceive, true);
        try (Arena arena = Arena.ofConfined()) {
            long wanted = Calls.allocate(arena, SrqInitAttr.BYTES);
            SrqInitAttr.MAX_WR.set(wanted, queue.depth());
            SrqInitAttr.MAX_SGE.set(wanted, queue.maxSegments());
            handle = device.own(
                    device.libraries.call(Symbol.IBV_CREATE_SRQ, domain.handle.address, wanted),
                    Symbol.IBV_DESTROY_SRQ,
                    domain.handle);
        }
        tag = device.lanes.add(this);
        device.notices.sharedQueues.put(handle.address, this);
    }

    /** Under the device's lock, as is {@link #remove}. */
    void add(NativeQueuePair user) {
        users.remove(user.number(), user);
        users.add(user.number(), user);
    }

    void remove(NativeQueuePair user) {
        departed = user;
        users.remove(user.number(), user);
    }

    @Override
    public synchronized void flush() {
        long published = queue.published();
        int error = closed ? 0 : poster.post(handle.address, tag, posted, published);
        posted = published;
        if (error != 0) {
            users.forEach(user -> user.onRefused(error));
        }
    }

    @Override
    public void onCompletion(long completion, int slot, NativeCompletionQueue completions) {
        NativeQueuePair user = users.find(Wc.QP_NUM.get(completion));
        WorkRequest request = queue.inSlot(slot);
        int code = Wc.STATUS.get(completion);
        if (user != null && code == IBV_WC_SUCCESS) {
            ReceivePoster.complete(request, completion, user);
            user.early.add(request);
            return;
        }
        NativeQueuePair reporter = user != null ? user : departed;
        if (reporter == null) {
            return;
        }
        request.complete(reporter.events, Opcode.RECEIVE, Outcomes.statusOf(code), 0, 0);
        if (user == null) {
            // The stand-in may have been reset, and this says nothing of its new connection.
            completions.add(request, true);
            return;
        }
        String words = device.libraries.text(Symbol.IBV_WC_STATUS_STR, code);
        user.onTrouble(code == IBV_WC_WR_FLUSH_ERR ? null : Outcomes.ofCompletion(code, words, "a RECEIVE"));
        user.afterEnd(() -> {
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
                long attributes = Calls.allocate(arena, SrqAttr.BYTES);
                SrqAttr.SRQ_LIMIT.set(attributes, watermark);
                device.libraries
                        .call(Symbol.IBV_MODIFY_SRQ, handle.address, attributes, IBV_SRQ_LIMIT)
                        .check();
                return this;
            }
        });
    }

    void onLow() {
        onLow.run();
    }

    @Override
    public void close() {
        synchronized (this) {
            closed = true;
        }
        device.locked(() -> {
            device.lanes.remove(tag);
            device.notices.sharedQueues.remove(handle.address);
        });
        handle.release();
    }
}
