package dev.verbena;

import dev.verbena.spi.Scheduler;
import dev.verbena.spi.WorkerDriver;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.BooleanSupplier;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * How threads wait on one {@link Worker}. Thread-safe.
 *
 * <p>At most one waiting thread, the poller, drives the worker, and it does so for all. Once it has woken others it parks, so that they
 * have its core or carrier. Each of them parks again when it next waits, except the last to run, which becomes the poller. So a busy worker
 * alternates between one batch of polling and one batch of the program's work, and never spins while a woken thread waits for a core.
 *
 * <p>A poller that finds no work for a while hands the worker to the provider's own thread. That thread also takes over if no thread has come
 * to poll for up to a millisecond, so nothing depends on a woken thread coming back. {@link SpinPolicy} says how long a poller goes on.
 */
final class WaitStrategy {
    /** Far enough to mean "never", and near enough not to overflow. */
    static final Duration FOREVER = Duration.ofDays(365L * 100);

    /** A thread for which timed parks are costly takes one only when its deadline is within twice this. */
    private static final long SWEEP_NANOS = 1_000_000_000;

    /** How many woken threads make a {@linkplain WorkerDriver#beginBatch batch}. One alone may be the reader of the connection that posts. */
    private static final int BATCH = 2;

    final Scheduler scheduler;

    private final WorkerDriver driver;

    /** Unparks the threads that parked without a deadline, once theirs is near. */
    private final Task sweeper;

    private volatile boolean sweeps = true;
    private final SpinPolicy policy;
    private final AtomicBoolean hasPoller = new AtomicBoolean();
    /** Guarded by this monitor. */
    private @Nullable Waiter newestParked;

    /** The poller, while it is inside the provider. Any other thread only compares it with itself. */
    private @Nullable Thread inProgress;

    /** Whom the poller unparks once it has left the provider. A thread that ran sooner would only meet the provider's lock. */
    private final ArrayDeque<Thread> deferred = new ArrayDeque<>();

    /** The threads that have been woken, and have not run yet. */
    private final AtomicInteger runnable = new AtomicInteger();

    WaitStrategy(WorkerDriver driver, Scheduler scheduler, Function<Runnable, Task> newTask) {
        this.driver = driver;
        this.scheduler = scheduler;
        sweeper = newTask.apply(this::sweep);
        policy = new SpinPolicy(scheduler);
    }

    static Duration bounded(Duration timeout) {
        return timeout.isNegative() ? Duration.ZERO : timeout.compareTo(FOREVER) > 0 ? FOREVER : timeout;
    }

    long deadlineAfter(Duration timeout) {
        return scheduler.nanoTime() + bounded(timeout).toNanos();
    }

    boolean hasPassed(long deadlineNanos) {
        return scheduler.nanoTime() - deadlineNanos >= 0;
    }

    /** Drives the device until {@code ready} holds, unless another thread does, will soon, or there is no work. Returns whether it holds. */
    boolean poll(BooleanSupplier ready, long deadlineNanos) {
        if (runnable.get() > 0 || hasPoller.get() || !hasPoller.compareAndSet(false, true)) {
            return false;
        }
        try {
            return pollWhileBusy(ready, deadlineNanos);
        } finally {
            hasPoller.set(false);
        }
    }

    private boolean pollWhileBusy(BooleanSupplier ready, long deadlineNanos) {
        long now = scheduler.nanoTime();
        long limit = policy.limitNanos(now);
        long workedAt = now;
        long yieldedAt = now;
        // Time without a core is no gap in the work, so a gap ends at the last look that found none.
        long lookedAt = now;
        while (true) {
            boolean worked = progress() > 0;
            boolean isReady = ready.getAsBoolean();
            if (worked || isReady) {
                policy.onGap(lookedAt - workedAt);
            }
            if (isReady) {
                return true;
            }
            if (runnable.get() > 0
                    || now - deadlineNanos >= 0
                    || Thread.currentThread().isInterrupted()) {
                return false;
            }
            if (worked) {
                now = scheduler.nanoTime();
                workedAt = now;
            } else if (now - workedAt >= limit) {
                policy.onIdle(workedAt);
                return false;
            }
            lookedAt = now;
            if (!policy.yields.mayYield(now)) {
                limit = policy.limitNanos(now);
                now = scheduler.nanoTime();
                continue;
            }
            if (!worked) {
                driver.idle(Math.min(limit - (now - workedAt), deadlineNanos - now));
            }
            // A thread that is about to answer may be waiting for this very core or carrier.
            if (now - yieldedAt > scheduler.spinNanos()) {
                scheduler.yieldCore();
                yieldedAt = scheduler.nanoTime();
            }
            now = scheduler.nanoTime();
            policy.yields.onYield(lookedAt, now);
        }
    }

    private int progress() {
        inProgress = Thread.currentThread();
        try {
            return driver.progress();
        } finally {
            inProgress = null;
            for (Thread thread; (thread = deferred.poll()) != null; ) {
                scheduler.unpark(thread);
            }
        }
    }

    /**
     * Parks until {@code ready} holds or the deadline passes. Whoever makes it hold must then {@linkplain Waiter#wake wake} the waiter.
     *
     * @param needsDevice whether the device must be kept running meanwhile, promptly
     */
    boolean park(Waiter self, BooleanSupplier ready, boolean needsDevice) throws RdmaException {
        link(self);
        if (needsDevice) {
            beginSleep();
        }
        try {
            while (!ready.getAsBoolean()) {
                requireNotInterrupted();
                long left = self.deadlineNanos - scheduler.nanoTime();
                if (left <= 0) {
                    return false;
                }
                long parkUntil = self.deadlineNanos;
                if (left > 2 * SWEEP_NANOS && sweeps && scheduler.isTimedParkCostly()) {
                    sweepBefore(self.deadlineNanos, left);
                    parkUntil += FOREVER.toNanos();
                }
                // The condition may have taken a lock, and used up the permit of an unpark.
                if (!self.isWoken()) {
                    scheduler.park(parkUntil);
                }
                onRunning(self.reset());
            }
            return true;
        } finally {
            onRunning(self.leave());
            if (needsDevice) {
                endSleep();
            }
            unlink(self);
        }
    }

    /** Has the device kept running, promptly, until {@link #endSleep}. */
    void beginSleep() {
        driver.beginSleep(hasPoller.get() || (runnable.get() > 0 && policy.isBusy()));
    }

    void endSleep() {
        driver.endSleep();
        policy.onWoken(scheduler);
    }

    void onCompletions(int count) {
        policy.yields.onWork(count);
    }

    private synchronized void link(Waiter waiter) {
        waiter.olderParked = newestParked;
        if (newestParked != null) {
            newestParked.newerParked = waiter;
        }
        newestParked = waiter;
    }

    private synchronized void unlink(Waiter waiter) {
        Waiter older = waiter.olderParked;
        Waiter newer = waiter.newerParked;
        if (older != null) {
            older.newerParked = newer;
        }
        if (newer != null) {
            newer.olderParked = older;
        } else {
            newestParked = older;
        }
        // A dead waiter that the collector has promoted would keep its neighbours alive.
        waiter.olderParked = null;
        waiter.newerParked = null;
    }

    private synchronized List<Waiter> parked() {
        List<Waiter> all = new ArrayList<>();
        for (Waiter waiter = newestParked; waiter != null; waiter = waiter.olderParked) {
            all.add(waiter);
        }
        return all;
    }

    private void sweepBefore(long deadlineNanos, long nanosLeft) {
        if (nanosLeft < FOREVER.toNanos() / 2) {
            sweeper.scheduleAt(deadlineNanos - SWEEP_NANOS);
        }
    }

    /** Runs at most once a second, since it leaves no deadline that is nearer than two. */
    private void sweep() {
        long now = scheduler.nanoTime();
        for (Waiter waiter : parked()) {
            long left = waiter.deadlineNanos - now;
            if (left <= 2 * SWEEP_NANOS) {
                waiter.wake();
            } else {
                sweepBefore(waiter.deadlineNanos, left);
            }
        }
    }

    void onWoken(Thread thread) {
        if (runnable.incrementAndGet() == BATCH) {
            driver.beginBatch();
        }
        if (Thread.currentThread().equals(inProgress)) {
            deferred.add(thread);
        } else {
            scheduler.unpark(thread);
        }
    }

    void onRunning(boolean wasWoken) {
        if (wasWoken && runnable.getAndDecrement() == BATCH) {
            driver.endBatch();
        }
    }

    static void requireNotInterrupted() throws RdmaException {
        if (Thread.currentThread().isInterrupted()) {
            throw new RdmaException(Reason.INTERRUPTED, "the thread was interrupted");
        }
    }

    /** Has every thread keep its own deadline from now on, since the worker takes no more tasks. */
    void stopSweeping() {
        sweeps = false;
        wakeEveryone();
    }

    void wakeEveryone() {
        parked().forEach(Waiter::wake);
    }
}
