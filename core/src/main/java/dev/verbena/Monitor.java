package dev.verbena;

import java.util.ArrayDeque;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/**
 * The lock of one {@link Connection}, and the threads that wait under it.
 *
 * <p>One waiter, the leader, waits on the completion queue. The others sleep, and each is woken only when its own
 * condition holds or it must take the lead.
 */
final class Monitor {
    private final ReentrantLock lock = new ReentrantLock();
    private final ArrayDeque<Waiter> waiters = new ArrayDeque<>(2);
    private final CompletionQueue completions;
    private final CompletionHandler handler;
    private final Waiting waiting;
    private @Nullable Waiter leader;

    Monitor(CompletionQueue completions, CompletionHandler handler) {
        this.completions = completions;
        this.handler = handler;
        this.waiting = completions.device.waiting;
    }

    void enter() {
        lock.lock();
    }

    /** Leaves, and wakes those whom the changes concern. */
    void exit() {
        try {
            signal();
        } finally {
            lock.unlock();
        }
    }

    /** Handles the completions that are ready. */
    void reap() {
        while (!completions.isClosed() && completions.driver.hasCompletions()) {
            completions.drain(handler, Integer.MAX_VALUE);
        }
    }

    /** Waits, with the lock released meanwhile, until the condition holds. Returns false at the deadline. */
    boolean await(BooleanSupplier condition, long deadlineNanos) throws RdmaException {
        while (true) {
            reap();
            if (condition.getAsBoolean()) {
                return true;
            }
            Waiting.requireNotInterrupted();
            Waiter self = new Waiter(condition);
            boolean leads = leader == null;
            if (leads) {
                leader = self;
            }
            waiters.add(self);
            exit();
            try {
                if (leads) {
                    completions.awaitUntil(deadlineNanos);
                } else {
                    waiting.park(() -> self.woken, deadlineNanos, false);
                }
            } finally {
                enter();
                waiters.remove(self);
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

    private void signal() {
        if (waiters.isEmpty()) {
            return;
        }
        Thread current = Thread.currentThread();
        boolean led = leader != null;
        for (Waiter waiter : waiters) {
            if (!waiter.woken && !waiter.thread.equals(current) && waiter.condition.getAsBoolean()) {
                wake(waiter);
            }
            led |= waiter.woken;
        }
        if (!led) {
            wake(waiters.getFirst());
        }
    }

    private void wake(Waiter waiter) {
        waiter.woken = true;
        if (waiter.equals(leader)) {
            completions.wakeUp();
        } else {
            waiting.scheduler.unpark(waiter.thread);
        }
    }

    private static final class Waiter {
        final Thread thread = Thread.currentThread();
        final BooleanSupplier condition;
        volatile boolean woken;

        Waiter(BooleanSupplier condition) {
            this.condition = condition;
        }
    }
}
