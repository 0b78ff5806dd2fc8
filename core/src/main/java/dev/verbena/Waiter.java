package dev.verbena;

import java.util.concurrent.atomic.AtomicInteger;

/** One wait of one thread. Any thread may {@link #wake} it. The other calls are the waiting thread's own. */
class Waiter {
    private static final int WAITING = 0;
    private static final int WOKEN = 1;
    private static final int LEFT = 2;

    final Thread thread = Thread.currentThread();

    final long deadlineNanos;

    final WaitStrategy strategy;
    private final AtomicInteger state = new AtomicInteger(WAITING);

    Waiter(WaitStrategy strategy, long deadlineNanos) {
        this.strategy = strategy;
        this.deadlineNanos = deadlineNanos;
    }

    /** Has the thread look at its condition again. It does not lock, so a provider may call it. */
    final void wake() {
        if (state.compareAndSet(WAITING, WOKEN)) {
            strategy.onWoken(thread);
        }
    }

    final boolean isWoken() {
        return state.get() == WOKEN;
    }

    /** Called before the condition is tested again. Returns whether the thread had been woken. */
    final boolean reset() {
        return state.getAndSet(WAITING) == WOKEN;
    }

    /** Ends the wait. Returns whether the thread had been woken since the last {@link #reset}. */
    final boolean leave() {
        return state.getAndSet(LEFT) == WOKEN;
    }
}
