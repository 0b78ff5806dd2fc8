package dev.verbena.rdmacore;

import dev.verbena.Failure;
import dev.verbena.Limit;
import dev.verbena.Reason;
import dev.verbena.rdmacore.Verbs.Wc;
import dev.verbena.spi.CompletionQueueDriver;
import dev.verbena.spi.WorkRequest;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayDeque;
import java.util.concurrent.atomic.AtomicInteger;
import org.jspecify.annotations.Nullable;

/** The adapter's completion queue, and behind it the requests that are fetched from it or flushed, and not yet taken. */
final class NativeCompletionQueue implements CompletionQueueDriver {
    private static final int BATCH = 32;
    private static final int UNARMED = 0;
    private static final int SOLICITED = 1;
    private static final int ANY = 2;

    final Handle handle;

    private final NativeDevice device;
    private final Events events;
    private final int depth;
    private final MemorySegment batch = Arena.ofAuto().allocate(BATCH * Wc.BYTES, Long.BYTES);
    private final ArrayDeque<WorkRequest> ready;

    /** The size of {@link #ready}, for a look without the monitor. */
    private final AtomicInteger readyCount = new AtomicInteger();

    /** The poller's own share of what was ready, so that it needs the monitor once for each batch. */
    private final Handful handful = new Handful();

    private int armed;
    private boolean overrun;
    private boolean hasFailed;
    private boolean closed;

    /** Set by a refill, so that the question which follows it does not ask the adapter again. */
    private boolean justFetched;

    /** A completion's wake-up hook may poll. */
    private boolean fetching;

    NativeCompletionQueue(NativeDevice device, int depth, Events events) throws CallFailed {
        this.device = device;
        this.events = events;
        this.depth = depth;
        ready = new ArrayDeque<>(depth);
        // Binding a window completes too, and so does the adapter's own flush of a queue pair that is gone.
        long entries =
                Math.min(depth + depth / 2L + 1, device.info().capabilities().limit(Limit.COMPLETION_QUEUE_DEPTH));
        handle = device.own(
                device.libraries.call(
                        Symbol.IBV_CREATE_CQ, device.context.address, entries, 0, device.completionChannel.address, 0),
                Symbol.IBV_DESTROY_CQ,
                device.completionChannel);
        device.notices.completionQueues.put(handle.address, this);
    }

    @Override
    public void refill(int wanted) {
        if (available() < wanted) {
            synchronized (this) {
                fetch(wanted);
                takeHandful();
                justFetched = handful.size() == 0;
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
                count = Calls.fast(device.operations.poll, handle.address, BATCH, batch.address());
                if (count < 0) {
                    onPollFailed();
                }
                for (int index = 0; index < count; index++) {
                    long completion = batch.address() + index * Wc.BYTES;
                    long id = Wc.WR_ID.get(completion);
                    Lanes.Lane lane = device.lanes.find(id);
                    if (lane != null) {
                        lane.onCompletion(completion, (int) id, this);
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
            device.loop.execute(() -> device.notices.endAll(queuePair -> queuePair.reportsTo(this), failure));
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
            device.loop.execute(() -> device.notices.endAll(queuePair -> queuePair.reportsTo(this), failure));
        }
    }

    synchronized boolean hasOverrun() {
        return overrun;
    }

    @Override
    public @Nullable WorkRequest next() {
        if (handful.size() == 0 && readyCount.getAcquire() > 0) {
            synchronized (this) {
                takeHandful();
            }
        }
        return handful.take();
    }

    /** Under the monitor. */
    private void takeHandful() {
        // In the reverse of the order in which they are read, so that none is missed.
        handful.fillFrom(ready);
        readyCount.setRelease(ready.size());
        justFetched = false;
    }

    private int available() {
        return readyCount.getAcquire() + handful.size();
    }

    @Override
    public boolean hasCompletions() {
        return available() > 0 || askForAny();
    }

    private synchronized boolean askForAny() {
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
            // What is here already is not the next completion.
            drain();
            armed = level;
            askForNotice();
        }
    }

    private void askForNotice() {
        if (!closed) {
            // Early is better than never.
            boolean solicitedOnly = armed == SOLICITED && device.adapter.driver() != Driver.SIW;
            Calls.fast(device.operations.requestNotice, handle.address, solicitedOnly ? 1 : 0, 0);
            drain();
        }
    }

    /** The adapter has sent the notice that was asked for. */
    synchronized void onNotice() {
        drain();
        if (armed == SOLICITED) {
            announce();
        } else if (armed == ANY) {
            // It was for a completion that nobody is given.
            askForNotice();
        }
    }

    @Override
    public void close() {
        synchronized (this) {
            closed = true;
        }
        device.locked(() -> device.notices.completionQueues.remove(handle.address));
        handle.release();
    }
}
