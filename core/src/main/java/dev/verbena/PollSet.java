package dev.verbena;

import dev.verbena.spi.Scheduler;
import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.BooleanSupplier;

/**
 * Lets an event loop that sleeps elsewhere, such as in a {@code Selector}, drive {@link Worker}s as a thread in {@link CompletionQueue#await}
 * does. They may be of several devices. One thread at a time polls and sleeps, and any may make the other calls.
 *
 * <p>A software device's own thread leaves a worker alone for a while after each poll. So a loop that polls, and then sleeps without
 * {@link #beginSleep}, hears of its next message up to several milliseconds late.
 *
 * {@snippet :
 * completions.requestWakeUp(() -> {
 *     isReady.set(true);
 *     workers.onWoken();
 *     selector.wakeup();
 * });
 * if (!workers.poll(isReady::get, timeout)) {
 *     workers.beginSleep();
 *     try {
 *         selector.select();
 *     } finally {
 *         workers.endSleep();
 *     }
 * }
 * }
 */
public final class PollSet {
    /** How often each worker was added. Guarded by this monitor. */
    private final Map<Worker, Integer> counts = new LinkedHashMap<>();

    private volatile List<Worker> workers = List.of();

    /** One for each worker while the loop sleeps. */
    private volatile List<Waiter> sleepers = List.of();

    private final ConditionSpinner spinner = new ConditionSpinner(Scheduler.SYSTEM);

    /** Creates an empty set, which needs no closing. */
    public PollSet() {}

    /** Adds a worker, which stays until it has been removed as often as it was added. */
    public synchronized void add(Worker worker) {
        if (counts.merge(worker, 1, Integer::sum) == 1) {
            workers = List.copyOf(counts.keySet());
        }
    }

    public synchronized void remove(Worker worker) {
        if (counts.computeIfPresent(worker, (_, count) -> count == 1 ? null : count - 1) == null) {
            workers = List.copyOf(counts.keySet());
        }
    }

    /**
     * Drives the workers until a condition holds, and returns whether it does. It gives up before the timeout when the condition has lately been
     * slow to hold, and when this thread is interrupted. The condition must not block. Without workers it polls the condition alone, which suits one in
     * shared memory.
     *
     * <p>Busy loops that share a worker all drive it. If one did so for the others, it would have to wake them for every few messages.
     */
    public boolean poll(BooleanSupplier ready, Duration timeout) {
        List<Worker> all = workers;
        BooleanSupplier afterTheWorkers = () -> {
            for (int index = 0; index < all.size(); index++) {
                all.get(index).driver.progress();
            }
            return ready.getAsBoolean();
        };
        return spinner.poll(
                all.isEmpty() ? ready : afterTheWorkers,
                WaitStrategy.bounded(timeout).toNanos());
    }

    /**
     * Counts what the loop has found to do, such as ready sockets, whether by polling or after a sleep. On busy cores, that tells {@link #poll} whether
     * yielding to other threads pays. Without it, {@code poll} stops yielding whenever yields are slow.
     */
    public void onWork(int count) {
        spinner.onWork(count);
    }

    /** Leaves the workers to other threads at once. {@link #endSleep} must follow. */
    public void beginSleep() {
        if (workers.isEmpty()) {
            return;
        }
        List<Waiter> waiters =
                workers.stream().map(worker -> new Waiter(worker.waiting, 0)).toList();
        sleepers = waiters;
        waiters.forEach(waiter -> waiter.strategy.beginSleep());
    }

    /** Says that the loop is being woken, so that a thread which polls meanwhile gives way to it. Does nothing unless it sleeps. */
    public void onWoken() {
        sleepers.forEach(Waiter::wake);
    }

    public void endSleep() {
        spinner.onWoken();
        for (Waiter waiter : sleepers) {
            waiter.strategy.onRunning(waiter.leave());
            waiter.strategy.endSleep();
        }
        sleepers = List.of();
    }
}
