package dev.verbena;

import java.util.concurrent.atomic.AtomicInteger;

/** One wait of one thread. Any thread may mark it woken. The other calls are the waiting thread's own. */
class Waiter {
    private static final int WAITING = 0;
    private static final int WOKEN = 1;
    private static final int LEFT = 2;

    final Thread thread = Thread.currentThread();

    private final AtomicInteger state = new AtomicInteger(WAITING);

    /** Returns whether the caller must unpark the thread, which is so once for each {@link #reset}. */
    final boolean markWoken() {
        return state.compareAndSet(WAITING, WOKEN);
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
