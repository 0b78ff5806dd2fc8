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

    // Changed under this monitor.
    private volatile @Nullable Node first;
    private @Nullable Node last;

    /** Whether the threads have different conditions, so that one which stays asleep says nothing of the next. */
    private volatile boolean mixed;

    /** Drives a worker while {@code ready} does not hold, if it may, and then sleeps until {@code armedAndReady} does. Returns whether either held. */
    boolean pollAndAwait(WaitStrategy waiting, BooleanSupplier ready, BooleanSupplier armedAndReady, long deadlineNanos)
            throws RdmaException {
        return waiting.poll(ready, deadlineNanos) || await(waiting, armedAndReady, deadlineNanos, true);
    }

    /** See {@link WaitStrategy#park}. Whoever makes {@code ready} hold calls {@link #wakeAll} afterwards. */
    boolean await(WaitStrategy waiting, BooleanSupplier ready, long deadlineNanos, boolean needsDevice)
            throws RdmaException {
        Node self = new Node(waiting, ready, deadlineNanos);
        link(self);
        try {
            return waiting.park(self, ready, needsDevice);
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
            waiter.wake();
        }
    }

    private void wakeFirst() {
        Node oldest = first;
        if (oldest != null) {
            oldest.wake();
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

        Node(WaitStrategy waiting, BooleanSupplier condition, long deadlineNanos) {
            super(waiting, deadlineNanos);
            this.condition = condition;
        }
    }
}
