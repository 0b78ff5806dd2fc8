package dev.verbena.rdmacore;

import dev.verbena.Failure;
import dev.verbena.Limit;
import dev.verbena.Reason;
import dev.verbena.rdmacore.adapter.VendorDriver;
import dev.verbena.rdmacore.ffi.CallFailed;
import dev.verbena.rdmacore.ffi.Downcalls;
import dev.verbena.rdmacore.ffi.NativeHandle;
import dev.verbena.rdmacore.ffi.Symbol;
import dev.verbena.rdmacore.ffi.VerbsStructs.Context;
import dev.verbena.rdmacore.ffi.VerbsStructs.Wc;
import dev.verbena.spi.CompletionQueueDriver;
import dev.verbena.spi.WorkRequest;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayDeque;
import java.util.concurrent.atomic.AtomicInteger;
import org.jspecify.annotations.Nullable;

/**
 * An {@code ibv_cq}, and a queue of the requests that were polled from it or flushed, and that the application has not
 * yet taken.
 *
 * <p>One application thread at a time takes completions. The event thread and other callers also drain the CQ. This
 * object's monitor guards the queue and the arming state. It is taken after the device's lock, and before a work
 * queue's monitor.
 */
final class NativeCompletionQueue implements CompletionQueueDriver {
    private static final int BATCH = 32;
    private static final int UNARMED = 0;
    private static final int SOLICITED = 1;
    private static final int ANY = 2;

    final NativeHandle handle;

    private final NativeDevice device;
    private final Events events;
    private final int depth;
    private final MemorySegment poll;
    private final MemorySegment notify;
    private final MemorySegment batch = Arena.ofAuto().allocate(BATCH * Wc.BYTES, Long.BYTES);
    private final ArrayDeque<WorkRequest> ready;

    /** The size of {@link #ready}, for a look without the monitor. */
    private final AtomicInteger readyCount = new AtomicInteger();

    /** A batch moved out of {@link #ready}, so that the poller takes the monitor once for each batch. */
    private final CompletionCache cache = new CompletionCache();

    private int armed;
    private boolean overrun;
    private boolean hasFailed;
    private boolean closed;

    /** Set by a refill that found nothing, so that the next {@link #hasCompletions} does not poll the adapter again. */
    private boolean justFetched;

    /** Guards against re-entry, since a completion's wake-up hook may poll. */
    private boolean fetching;

    NativeCompletionQueue(NativeDevice device, int depth, Events events) throws CallFailed {
        this.device = device;
        this.events = events;
        this.depth = depth;
        ready = new ArrayDeque<>(depth);
        // Binding a window completes too, and so does the adapter's own flush of a queue pair that is gone.
        long entries =
                Math.min(depth + depth / 2L + 1, device.info().capabilities().limit(Limit.COMPLETION_QUEUE_DEPTH));
        long channel = device.completionChannel.address;
        handle = device.libraries.createIn(
                device.context, Symbol.IBV_CREATE_CQ, Symbol.IBV_DESTROY_CQ, entries, 0, channel, 0);
        handle.keep(device.completionChannel);
        poll = Context.POLL_CQ.function(device.context.address);
        notify = Context.REQ_NOTIFY_CQ.function(device.context.address);
        device.asyncEvents.completionQueues.put(handle.address, this);
    }

    @Override
    public void refill(int wanted) {
        if (available() < wanted) {
            synchronized (this) {
                fetch(wanted);
                fillCache();
                justFetched = cache.size() == 0;
            }
        }
    }

    /** Takes all that the adapter has. */
    synchronized void drain() {
        fetch(Integer.MAX_VALUE);
    }

    private void fetch(int wanted) {
        if (closed || fetching) {
            return;
        }
        fetching = true;
        try {
            for (int count = BATCH; count == BATCH && available() < wanted && !overrun; ) {
                count = Downcalls.fast(poll, handle.address, BATCH, batch.address());
                if (count < 0) {
                    onPollFailed();
                }
                for (int index = 0; index < count; index++) {
                    long completion = batch.address() + index * Wc.BYTES;
                    long id = Wc.WR_ID.get(completion);
                    WorkQueueTable.CompletionSink sink = device.workQueues.find(id);
                    if (sink != null) {
                        sink.onCompletion(completion, (int) id, this);
                    }
                }
            }
        } finally {
            fetching = false;
        }
    }

    /** Completions may be lost, so no queue pair that reports here can go on. */
    private void onPollFailed() {
        if (!hasFailed) {
            hasFailed = true;
            Failure failure = new Failure(Reason.DEVICE_ERROR, "the driver failed to poll its completion queue");
            device.loop.execute(() -> device.asyncEvents.endAll(queuePair -> queuePair.reportsTo(this), failure));
        }
    }

    /** Under this monitor. */
    void add(WorkRequest request, boolean failed) {
        if (overrun || (ready.size() == depth && !ready.removeIf(WorkRequest::isAbandoned))) {
            onOverrun();
            return;
        }
        ready.add(request);
        readyCount.setRelease(ready.size());
        if (armed == ANY || (armed == SOLICITED && failed)) {
            announce();
        }
    }

    private void announce() {
        armed = UNARMED;
        events.onCompletion();
    }

    synchronized void onOverrun() {
        if (!overrun) {
            overrun = true;
            events.onOverrun();
            Failure failure =
                    new Failure(Reason.OVERRUN, "its completion queue of " + depth + " overran; make that deeper");
            device.loop.execute(() -> device.asyncEvents.endAll(queuePair -> queuePair.reportsTo(this), failure));
        }
    }

    synchronized boolean hasOverrun() {
        return overrun;
    }

    @Override
    public @Nullable WorkRequest next() {
        if (cache.size() == 0 && readyCount.getAcquire() > 0) {
            synchronized (this) {
                fillCache();
            }
        }
        return cache.take();
    }

    /** Under the monitor. */
    private void fillCache() {
        // Fill the cache before lowering the count. available() reads them in the opposite order, and so misses no
        // request.
        cache.fillFrom(ready);
        readyCount.setRelease(ready.size());
        justFetched = false;
    }

    private int available() {
        return readyCount.getAcquire() + cache.size();
    }

    @Override
    public boolean hasCompletions() {
        return available() > 0 || pollForAny();
    }

    private synchronized boolean pollForAny() {
        if (available() == 0 && !justFetched) {
            fetch(1);
        }
        justFetched = false;
        return available() > 0;
    }

    @Override
    public synchronized void arm(boolean solicitedOnly) {
        int level = solicitedOnly ? SOLICITED : ANY;
        if (level > armed) {
            // Completions that are already in the CQ must not trigger the notification.
            drain();
            armed = level;
            requestNotify();
        }
    }

    private void requestNotify() {
        if (!closed) {
            // siw never notifies of a solicited completion, so there any completion notifies.
            boolean solicitedOnly = armed == SOLICITED && device.adapter.driver() != VendorDriver.SIW;
            Downcalls.fast(notify, handle.address, solicitedOnly ? 1 : 0, 0);
            drain();
        }
    }

    /** Handles a CQ event from the completion channel. */
    synchronized void onCompletionEvent() {
        drain();
        if (armed == SOLICITED) {
            announce();
        } else if (armed == ANY) {
            // The event was for a completion that the application does not see, so arm again.
            requestNotify();
        }
    }

    @Override
    public void close() {
        synchronized (this) {
            closed = true;
        }
        device.locked(() -> device.asyncEvents.completionQueues.remove(handle.address));
        handle.close();
    }
}
