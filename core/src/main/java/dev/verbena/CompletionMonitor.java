package dev.verbena;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/**
 * A lock over a completion queue and its queue pairs, under which threads wait for conditions that completions make true. It is what a
 * thread-safe, blocking layer such as {@link Connection} is built on. Create the queues {@linkplain Guard#exempt exempt} from the checks for
 * ownership and stalls, and take completions only through this.
 *
 * <p>One waiter, the leader, waits on the completion queue. The others sleep, and each is woken only when its own
 * condition holds or it must take the lead. Waiters that pass the same condition object are woken one at a time, oldest first. While there is no
 * leader, the queue can be armed for solicited completions, and the {@link Owner} hears of them.
 *
 * {@snippet :
 * monitor.enter();
 * try {
 *     boolean answered = monitor.await(hasReply, device.deadlineAfter(timeout));
 * } finally {
 *     monitor.exit();
 * }
 * }
 */
public final class CompletionMonitor {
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

    /** @throws IllegalStateException if the queue has a monitor already */
    public CompletionMonitor(CompletionQueue completions, Owner owner) {
        if (completions.onNotified != null) {
            throw new IllegalStateException("the " + completions + " has a monitor already");
        }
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

    /** Takes the lock. */
    public void enter() {
        lock.lock();
    }

    /** Takes the lock if it is free, which is all that a callback may do. */
    public boolean tryEnter() {
        return lock.tryLock();
    }

    /** Releases the lock, and wakes those whose conditions now hold. */
    public void exit() {
        requireEntered();
        try {
            if (!armed && leader == null && owner.wantsSolicited()) {
                armed = true;
                completions.driver.arm(true);
                drain();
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

    private void requireEntered() {
        if (!lock.isHeldByCurrentThread()) {
            throw new IllegalStateException("this thread has not entered the monitor");
        }
    }

    /** Hands the completions that are ready to the owner, without driving the device. The caller holds the lock. */
    public void drain() {
        requireEntered();
        while (!completions.isClosed() && completions.driver.hasCompletions()) {
            completions.drain(owner, Integer.MAX_VALUE);
        }
    }

    /**
     * Drains and waits until a condition holds. The caller holds the lock once, and it is released meanwhile. Any thread may test the
     * condition, under the lock.
     *
     * @return false at the {@linkplain Device#deadlineAfter deadline}
     * @throws RdmaException if the queue has overrun or is closed, or the thread is interrupted
     */
    public boolean await(BooleanSupplier condition, long deadlineNanos) throws RdmaException {
        while (true) {
            drain();
            if (condition.getAsBoolean()) {
                return true;
            }
            WaitStrategy.requireNotInterrupted();
            long wakeAt = owner.beforeWait(deadlineNanos);
            if (completions.isClosed()) {
                throw new RdmaException(Reason.CLOSED, "the connection is closed");
            }
            if (lock.getHoldCount() > 1) {
                throw new IllegalStateException(
                        "this thread has entered the monitor twice, so its wait would keep the lock");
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
                drain();
                return condition.getAsBoolean();
            }
        }
    }

    /** Has the waiters look at their conditions again, which something outside the lock has changed. Any thread. */
    public void wakeUp() {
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

    /** What the monitor guards. All but {@link #onUnattended} is called under the lock. */
    public interface Owner extends CompletionHandler {
        /** A thread is about to wait until a deadline. Returns when the leader should wake at the latest, and call this again. */
        default long beforeWait(long deadlineNanos) {
            return deadlineNanos;
        }

        /** The lock is about to be released. */
        default void beforeExit() {}

        /** Returns whether a solicited completion or a failure should lead to {@link #onUnattended}. */
        default boolean wantsSolicited() {
            return false;
        }

        /** Completions have come while no thread waits. It runs on the device's time, so it should only schedule a {@link Task}. */
        default void onUnattended() {}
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
