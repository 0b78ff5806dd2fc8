package dev.verbena;

import java.util.concurrent.atomic.AtomicIntegerFieldUpdater;
import org.jspecify.annotations.Nullable;

/** One wait of one thread. Any thread may {@link #wake} it. The other calls are the waiting thread's own. */
class Waiter {
    private static final int WAITING = 0;
    private static final int WOKEN = 1;
    private static final int LEFT = 2;

    private static final AtomicIntegerFieldUpdater<Waiter> STATE =
            AtomicIntegerFieldUpdater.newUpdater(Waiter.class, "state");

    final Thread thread = Thread.currentThread();

    final long deadlineNanos;

    final WaitStrategy strategy;
    private volatile int state;

    // The links of the strategy's parked waiters, guarded by its monitor.
    @Nullable
    Waiter olderParked;

    @Nullable
    Waiter newerParked;

    Waiter(WaitStrategy strategy, long deadlineNanos) {
        this.strategy = strategy;
        this.deadlineNanos = deadlineNanos;
    }

    /** Has the thread look at its condition again. It does not lock, so a provider may call it. */
    final void wake() {
        if (STATE.compareAndSet(this, WAITING, WOKEN)) {
            strategy.onWoken(thread);
        }
    }

    final boolean isWoken() {
        return state == WOKEN;
    }

    /** Called before the condition is tested again. Returns whether the thread had been woken. */
    final boolean reset() {
        return STATE.getAndSet(this, WAITING) == WOKEN;
    }

    /** Ends the wait. Returns whether the thread had been woken since the last {@link #reset}. */
    final boolean leave() {
        return STATE.getAndSet(this, LEFT) == WOKEN;
    }
}
