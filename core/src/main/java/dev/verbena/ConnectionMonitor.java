package dev.verbena;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/**
 * The lock of one {@link Connection}, and the threads that wait under it.
 *
 * <p>One waiter, the leader, waits on the completion queue. The others sleep, and each is woken only when its own
 * condition holds or it must take the lead. While there is no leader, the queue is armed for solicited completions, and the
 * {@link Owner} hears of them.
 */
final class ConnectionMonitor {
    private final ReentrantLock lock = new ReentrantLock();
    /** The oldest waiter for each condition object. Only it is woken, and it wakes the next as it leaves. */
    private final List<Node> heads = new ArrayList<>(2);

    private final CompletionQueue completions;
    private final Owner owner;
    private final WaitStrategy waiting;

    // A notification clears armed and then reads leader. A thread that leaves clears leader and then reads armed.
    // So at least one of the two sees that the queue is unattended.
    private volatile @Nullable Node leader;
    private volatile boolean armed;

    ConnectionMonitor(CompletionQueue completions, Owner owner) {
        this.completions = completions;
        this.owner = owner;
        this.waiting = completions.worker().waiting;
        completions.onNotified = () -> {
            armed = false;
            if (leader == null) {
                owner.onUnattended();
            }
        };
    }

    void enter() {
        lock.lock();
    }

    /** Leaves, and wakes those whom the changes concern. */
    void exit() {
        try {
            if (!armed && leader == null && owner.wantsSolicited()) {
                armed = true;
                completions.driver.arm(true);
                reap();
            }
            owner.beforeExit();
        } catch (IllegalStateException deviceIsClosing) {
            // That ends the connection too.
        } finally {
            signalAndUnlock();
        }
    }

    private void signalAndUnlock() {
        try {
            signal();
        } finally {
            lock.unlock();
        }
    }

    /** Sleeps with the lock released, and handles what completed meanwhile. It may return early. */
    void sleep(long deadlineNanos) {
        signalAndUnlock();
        try {
            waiting.scheduler.park(deadlineNanos);
        } finally {
            enter();
        }
        reap();
    }

    /** Handles the completions that are ready. */
    void reap() {
        while (!completions.isClosed() && completions.driver.hasCompletions()) {
            completions.drain(owner, Integer.MAX_VALUE);
        }
    }

    /** Waits, with the lock released meanwhile, until the condition holds. Returns false at the deadline. */
    boolean await(BooleanSupplier condition, long deadlineNanos) throws RdmaException {
        while (true) {
            reap();
            if (condition.getAsBoolean()) {
                return true;
            }
            WaitStrategy.requireNotInterrupted();
            long wakeAt = owner.beforeWait(deadlineNanos);
            if (completions.isClosed()) {
                throw new RdmaException(Endpoint.CLOSED);
            }
            if (condition.getAsBoolean()) {
                return true;
            }
            Node self = new Node(waiting, condition, deadlineNanos);
            boolean leads = leader == null;
            if (leads) {
                leader = self;
            }
            link(self);
            exit();
            try {
                if (leads) {
                    completions.awaitUntil(wakeAt);
                } else {
                    waiting.park(self, () -> self.signalled, false);
                }
            } finally {
                enter();
                unlink(self);
                if (leads) {
                    leader = null;
                }
            }
            if (waiting.hasPassed(deadlineNanos)) {
                reap();
                return condition.getAsBoolean();
            }
        }
    }

    /** Has the waiters look at their conditions again, which something outside the lock has changed. Any thread. */
    void wakeLeader() {
        completions.wakeUp();
    }

    private void link(Node waiter) {
        for (int index = 0; index < heads.size(); index++) {
            Node head = heads.get(index);
            if (head.condition.equals(waiter.condition)) {
                waiter.previous = head.previous;
                waiter.next = head;
                head.previous.next = waiter;
                head.previous = waiter;
                return;
            }
        }
        heads.add(waiter);
    }

    private void unlink(Node waiter) {
        waiter.previous.next = waiter.next;
        waiter.next.previous = waiter.previous;
        int index = heads.indexOf(waiter);
        if (index >= 0 && waiter.next.equals(waiter)) {
            heads.remove(index);
        } else if (index >= 0) {
            heads.set(index, waiter.next);
        }
    }

    private void signal() {
        if (heads.isEmpty()) {
            return;
        }
        Thread current = Thread.currentThread();
        boolean led = leader != null;
        for (int index = 0; index < heads.size(); index++) {
            Node head = heads.get(index);
            if (!head.signalled && !head.thread.equals(current) && head.condition.getAsBoolean()) {
                wake(head);
            }
            led |= head.signalled;
        }
        if (!led) {
            wake(heads.getFirst());
        }
    }

    private void wake(Node waiter) {
        waiter.signalled = true;
        if (waiter.equals(leader)) {
            completions.wakeUp();
        } else {
            waiter.wake();
        }
    }

    /** The connection, as its monitor sees it. All but {@link #onUnattended} is called under the lock. */
    interface Owner extends CompletionHandler {
        /** A thread is about to wait until a deadline. Returns when the leader should wake at the latest. */
        long beforeWait(long deadlineNanos);

        void beforeExit();

        boolean wantsSolicited();

        /** Completions have come while no thread waits. Must not block. */
        void onUnattended();
    }

    private static final class Node extends Waiter {
        final BooleanSupplier condition;
        volatile boolean signalled;

        // A ring of those with the same condition.
        Node previous = this;
        Node next = this;

        Node(WaitStrategy waiting, BooleanSupplier condition, long deadlineNanos) {
            super(waiting, deadlineNanos);
            this.condition = condition;
        }
    }
}
