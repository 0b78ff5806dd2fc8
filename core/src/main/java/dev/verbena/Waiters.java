package dev.verbena;

import dev.verbena.spi.Scheduler;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/**
 * The threads that wait for one object. Waking them neither locks nor allocates, so a provider may do it.
 *
 * <p>Threads that wait with the same condition object are woken in turn: first the oldest, and then the next by each that leaves.
 * So an event that one thread takes wakes two, however many wait.
 */
final class Waiters {
    private final Device device;

    // Changed under this monitor.
    private volatile @Nullable Waiter first;
    private @Nullable Waiter last;

    /** Whether the threads have different conditions, so that one which stays asleep says nothing of the next. */
    private volatile boolean mixed;

    /** A running mean of how long waits take. An update may be lost. */
    private volatile long usualNanos;

    Waiters(Device device) {
        this.device = device;
    }

    /** Polls for a moment while {@code ready} does not hold, and then sleeps until {@code armedAndReady} does. */
    void spinAndAwait(BooleanSupplier ready, BooleanSupplier armedAndReady, long deadlineNanos) throws RdmaException {
        Scheduler scheduler = device.waiting.scheduler;
        long began = scheduler.nanoTime();
        long usual = usualNanos;
        if (!device.waiting.spin(ready, deadlineNanos, usual)) {
            await(armedAndReady, deadlineNanos, true);
        }
        long took = Math.min(scheduler.nanoTime() - began, 4 * Waiting.LONG_SPIN * scheduler.spinNanos());
        usualNanos = usual + (took - usual) / 8;
    }

    /** See {@link Waiting#park}. Whoever makes {@code ready} hold calls {@link #wakeAll} afterwards. */
    boolean await(BooleanSupplier ready, long deadlineNanos, boolean needsDevice) throws RdmaException {
        Waiter self = new Waiter(ready);
        link(self);
        try {
            return device.waiting.park(ready, deadlineNanos, needsDevice);
        } finally {
            if (unlink(self)) {
                wakeFirst();
            }
        }
    }

    /** Has every thread whose condition holds leave its wait. */
    void wakeAll() {
        if (!mixed) {
            wakeFirst();
            return;
        }
        for (Waiter waiter = first; waiter != null; waiter = waiter.next) {
            device.waiting.scheduler.unpark(waiter.thread);
        }
    }

    private void wakeFirst() {
        Waiter oldest = first;
        if (oldest != null) {
            device.waiting.scheduler.unpark(oldest.thread);
        }
    }

    private synchronized void link(Waiter waiter) {
        Waiter before = last;
        waiter.previous = before;
        last = waiter;
        if (before == null) {
            mixed = false;
            first = waiter;
            return;
        }
        before.next = waiter;
        if (!mixed && !before.condition.equals(waiter.condition)) {
            mixed = true;
        }
    }

    /** Returns whether it was the first. It keeps its {@code next}, for a {@link #wakeAll} that stands on it. */
    private synchronized boolean unlink(Waiter waiter) {
        Waiter before = waiter.previous;
        Waiter after = waiter.next;
        if (after == null) {
            last = before;
        } else {
            after.previous = before;
        }
        if (before == null) {
            first = after;
        } else {
            before.next = after;
        }
        return before == null;
    }

    private static final class Waiter {
        final Thread thread = Thread.currentThread();
        final BooleanSupplier condition;

        @Nullable
        Waiter previous;

        volatile @Nullable Waiter next;

        Waiter(BooleanSupplier condition) {
            this.condition = condition;
        }
    }
}
