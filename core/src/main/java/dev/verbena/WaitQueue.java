package dev.verbena;

import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/**
 * The threads that wait for one object. Thread-safe. Waking them neither locks nor allocates, so a provider may do it.
 *
 * <p>Threads that wait with the same condition object are woken in turn: first the oldest, and then the next by each that leaves.
 * So an event that one thread takes wakes two, however many wait.
 */
final class WaitQueue {
    private final Device device;

    // Changed under this monitor.
    private volatile @Nullable Node first;
    private @Nullable Node last;

    /** Whether the threads have different conditions, so that one which stays asleep says nothing of the next. */
    private volatile boolean mixed;

    WaitQueue(Device device) {
        this.device = device;
    }

    /** Drives the device while {@code ready} does not hold, if it may, and then sleeps until {@code armedAndReady} does. */
    void pollAndAwait(BooleanSupplier ready, BooleanSupplier armedAndReady, long deadlineNanos) throws RdmaException {
        if (!device.waiting.poll(ready, deadlineNanos)) {
            await(armedAndReady, deadlineNanos, true);
        }
    }

    /** See {@link WaitStrategy#park}. Whoever makes {@code ready} hold calls {@link #wakeAll} afterwards. */
    boolean await(BooleanSupplier ready, long deadlineNanos, boolean needsDevice) throws RdmaException {
        Node self = new Node(ready);
        link(self);
        try {
            return device.waiting.park(self, ready, deadlineNanos, needsDevice);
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
        for (Node waiter = first; waiter != null; waiter = waiter.next) {
            device.waiting.wake(waiter);
        }
    }

    private void wakeFirst() {
        Node oldest = first;
        if (oldest != null) {
            device.waiting.wake(oldest);
        }
    }

    private synchronized void link(Node waiter) {
        Node before = last;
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
    private synchronized boolean unlink(Node waiter) {
        Node before = waiter.previous;
        Node after = waiter.next;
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

    private static final class Node extends Waiter {
        final BooleanSupplier condition;

        @Nullable
        Node previous;

        volatile @Nullable Node next;

        Node(BooleanSupplier condition) {
            this.condition = condition;
        }
    }
}
