package dev.verbena.soft;

import static java.util.Objects.requireNonNull;

import dev.verbena.Failure;
import dev.verbena.Reason;
import dev.verbena.spi.CompletionQueueDriver;
import dev.verbena.spi.WorkRequest;
import java.util.LinkedHashSet;
import java.util.SequencedSet;
import java.util.concurrent.atomic.AtomicIntegerFieldUpdater;
import java.util.concurrent.atomic.AtomicLongFieldUpdater;
import org.jspecify.annotations.Nullable;

/** A ring with one producer, the holder of the worker's lock, and one consumer, which does not need that lock. */
final class SoftCompletionQueue implements CompletionQueueDriver {
    private static final int UNARMED = 0;
    private static final int SOLICITED = 1;
    private static final int ANY = 2;
    private static final AtomicIntegerFieldUpdater<SoftCompletionQueue> ARMED =
            AtomicIntegerFieldUpdater.newUpdater(SoftCompletionQueue.class, "armed");
    private static final AtomicLongFieldUpdater<SoftCompletionQueue> HEAD =
            AtomicLongFieldUpdater.newUpdater(SoftCompletionQueue.class, "head");

    private static final AtomicIntegerFieldUpdater<SoftCompletionQueue> HEAD_LOCK =
            AtomicIntegerFieldUpdater.newUpdater(SoftCompletionQueue.class, "headLock");

    final SoftWorker worker;
    private final Events events;
    // Changed by the consumer, under the worker's lock.
    private int depth;
    private @Nullable WorkRequest[] ring;

    private final LockedTask endQueuePairs;

    /** Those that report here, and that an overrun has not ended yet. */
    private final SequencedSet<SoftQueuePair> queuePairs = new LinkedHashSet<>(2);

    private volatile long head;
    private volatile long tail;
    private volatile int armed;
    /** Keeps the consumer and {@link #dropAbandoned} apart. They almost never meet, and a monitor would cost each completion twice as much. */
    @SuppressWarnings("UnusedVariable") // HEAD_LOCK reads it.
    private volatile int headLock;

    private boolean overrun;

    SoftCompletionQueue(SoftWorker worker, int depth, Events events) {
        this.worker = worker;
        this.events = events;
        this.depth = depth;
        this.ring = newRing(depth);
        this.endQueuePairs = new LockedTask(this::endQueuePairs);
    }

    private static @Nullable WorkRequest[] newRing(int depth) {
        return new WorkRequest[Integer.highestOneBit(2 * depth - 1)];
    }

    /** Has a queue pair end if this overruns. Under the worker's lock, as is {@link #detach}. */
    void attach(SoftQueuePair queuePair) {
        queuePairs.add(queuePair);
    }

    void detach(SoftQueuePair queuePair) {
        queuePairs.remove(queuePair);
    }

    private void endQueuePairs() {
        Failure failure =
                new Failure(Reason.OVERRUN, "its completion queue of " + depth + " overran; make that deeper");
        while (!queuePairs.isEmpty()) {
            queuePairs.removeFirst().abort(failure);
        }
    }

    void add(WorkRequest request, boolean solicited) {
        long at = tail;
        if (overrun) {
            // A queue pair that was created or reset since must end too.
            worker.submit(endQueuePairs);
        } else if (at - head == depth && !dropAbandoned()) {
            overrun = true;
            events.onOverrun();
            // Not from here, in the middle of one queue pair's work.
            worker.submit(endQueuePairs);
        } else {
            ring[indexOf(at)] = request;
            tail = at + 1;
            int level = armed;
            if (level == ANY || (level == SOLICITED && solicited)) {
                armed = UNARMED;
                events.onCompletion();
            }
        }
    }

    /** Makes room by dropping the completions of closed queues. Returns whether there is room now. */
    private boolean dropAbandoned() {
        lockHead();
        long kept = tail;
        for (long at = tail - 1; at >= head; at--) {
            WorkRequest request = requireNonNull(ring[indexOf(at)]);
            ring[indexOf(at)] = null;
            if (!request.isAbandoned()) {
                ring[indexOf(--kept)] = request;
            }
        }
        head = kept;
        HEAD_LOCK.lazySet(this, 0);
        return tail - kept < depth;
    }

    private void lockHead() {
        while (!HEAD_LOCK.compareAndSet(this, 0, 1)) {
            Thread.onSpinWait();
        }
    }

    private int indexOf(long at) {
        return (int) at & (ring.length - 1);
    }

    @Override
    public void refill(int wanted) {
        if (tail - head < wanted) {
            worker.progress();
        }
    }

    @Override
    public @Nullable WorkRequest next() {
        if (!hasCompletions()) {
            return null;
        }
        lockHead();
        long at = head;
        WorkRequest request = null;
        if (at < tail) {
            request = ring[indexOf(at)];
            ring[indexOf(at)] = null;
            HEAD.lazySet(this, at + 1);
        }
        HEAD_LOCK.lazySet(this, 0);
        return request;
    }

    @Override
    public boolean hasCompletions() {
        return head < tail;
    }

    @Override
    public void arm(boolean solicitedOnly) {
        ARMED.accumulateAndGet(this, solicitedOnly ? SOLICITED : ANY, Math::max);
    }

    @Override
    public boolean resize(int newDepth) {
        @Nullable WorkRequest[] resized = newRing(newDepth);
        return worker.call(() -> {
            dropAbandoned();
            if (tail - head > newDepth) {
                return false;
            }
            for (long at = head; at < tail; at++) {
                resized[(int) at & (resized.length - 1)] = ring[indexOf(at)];
            }
            ring = resized;
            depth = newDepth;
            return true;
        });
    }

    @Override
    public void close() {}
}
