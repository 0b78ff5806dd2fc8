package dev.verbena;

import dev.verbena.guard.Callbacks;
import dev.verbena.guard.PolledQueue;
import dev.verbena.internal.Log;
import dev.verbena.spi.WorkerDriver;
import java.time.Duration;
import java.util.Comparator;
import java.util.TreeSet;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/**
 * The thread of a {@link Worker}, with its queue of tasks and its timers. Thread-safe.
 *
 * <p>The thread starts with the first task, and ends after a second without tasks or timers. A producer publishes its task and then reads
 * {@link #running}. A thread that ends clears {@code running} and then looks for tasks. So at least one of the two sees the other.
 *
 * <p>A producer may pass its test of {@link #stopped} just before the loop stops. So the closer puts {@link #seal} on the empty queue, and each
 * task is either ahead of that and waited for, or refused.
 */
final class EventLoop {
    private static final String CALLBACK = "a task of a worker";
    private static final Duration LINGER = Duration.ofSeconds(1);
    private static final Comparator<Task> BY_DEADLINE = (a, b) -> a.deadlineNanos == b.deadlineNanos
            ? Long.compare(a.timerOrder, b.timerOrder)
            : Long.signum(a.deadlineNanos - b.deadlineNanos);

    /** The completion queues that wait to schedule a task. While there are any, the thread drives the device between tasks. */
    final AtomicInteger armedQueues = new AtomicInteger();

    private final Guard guard;
    private final WaitStrategy waiting;
    private final WorkerDriver driver;
    private final String name;
    private final Duration linger;

    /** A stack, newest first, linked through the tasks. */
    private final AtomicReference<@Nullable Task> queued = new AtomicReference<>();

    /** Never runs, and never leaves the queue. */
    private final Task seal;

    private final AtomicBoolean running = new AtomicBoolean();
    private final WaitQueue sleeper = new WaitQueue();
    private final WaitQueue closers = new WaitQueue();
    private final BooleanSupplier hasWork = this::hasWork;
    private volatile @Nullable Thread thread;
    private volatile boolean timersChanged;
    private volatile boolean stopped;

    // Guarded by this monitor.
    private final TreeSet<Task> timers = new TreeSet<>(BY_DEADLINE);
    private long timersAdded;

    EventLoop(Worker worker) {
        guard = worker.device().guard();
        waiting = worker.waiting;
        driver = worker.driver;
        name = "verbena-" + worker.device().info().name() + "-worker-" + worker.index();
        seal = worker.newTask(() -> {});
        // A simulation does not spin. It would take a lingering thread for a timer that was left running.
        linger = waiting.scheduler.spinNanos() > 0 ? LINGER : Duration.ZERO;
    }

    boolean isCurrentThread() {
        return Thread.currentThread().equals(thread);
    }

    /** Returns false if the loop has stopped. Otherwise the task runs before {@link #awaitEnd} returns, even if the loop stops now. */
    boolean enqueue(Task task) {
        if (stopped) {
            return false;
        }
        // An unconditional write, so that the run which clears the flag sees what this thread wrote before.
        if (!task.queued.getAndSet(true)) {
            do {
                task.next = queued.get();
                if (seal.equals(task.next)) {
                    return false;
                }
            } while (!queued.compareAndSet(task.next, task));
        }
        wake();
        return true;
    }

    void addTimer(Task task, long deadlineNanos) {
        synchronized (this) {
            if (stopped || task.isDueBy(deadlineNanos)) {
                return;
            }
            removeTimer(task);
            task.timerOrder = timersAdded++;
            task.deadlineNanos = deadlineNanos;
            timers.add(task);
            if (!timers.first().equals(task)) {
                return;
            }
            timersChanged = true;
        }
        wake();
    }

    void cancelTimer(Task task) {
        synchronized (this) {
            boolean wasLast = timers.size() == 1 && timers.first().equals(task);
            removeTimer(task);
            if (!wasLast) {
                return;
            }
            // Or the thread would outlast its work until that time.
            timersChanged = true;
        }
        sleeper.wakeAll();
    }

    private void removeTimer(Task task) {
        if (task.deadlineNanos != Task.NO_DEADLINE) {
            timers.remove(task);
            task.deadlineNanos = Task.NO_DEADLINE;
        }
    }

    private void wake() {
        if (running.get() || !running.compareAndSet(false, true)) {
            sleeper.wakeAll();
            return;
        }
        try {
            waiting.scheduler.startPlatform(name, this::run);
        } catch (RuntimeException | Error noThread) {
            // The next request tries again.
            running.set(false);
            throw noThread;
        }
    }

    private boolean hasTasks() {
        Task newest = queued.get();
        return newest != null && !newest.equals(seal);
    }

    private boolean hasWork() {
        return hasTasks() || timersChanged || stopped;
    }

    private void run() {
        Callbacks.ofThisThread().actor = this;
        PolledQueue watched = guard.watchPolling(CALLBACK, () -> false);
        try {
            do {
                thread = Thread.currentThread();
                try {
                    runUntilIdle(watched);
                } finally {
                    thread = null;
                    running.set(false);
                }
            } while ((hasTasks() || timersChanged) && running.compareAndSet(false, true));
        } finally {
            guard.unwatch(watched);
            closers.wakeAll();
        }
    }

    private void runUntilIdle(@Nullable PolledQueue watched) {
        while (true) {
            long nextTimer = queueDueTimers();
            if (hasTasks()) {
                runQueued(watched);
                // Otherwise busy tasks would keep the other queues from their completions.
                if (hasTasks() && armedQueues.get() > 0) {
                    driver.progress();
                }
            } else if (stopped) {
                return;
            } else if (nextTimer != Task.NO_DEADLINE) {
                await(nextTimer);
            } else if (!await(waiting.deadlineAfter(linger))) {
                return;
            }
        }
    }

    /** Returns when the next timer is due. */
    private synchronized long queueDueTimers() {
        if (timersChanged) {
            timersChanged = false;
        }
        while (!timers.isEmpty()) {
            Task first = timers.first();
            if (!waiting.hasPassed(first.deadlineNanos)) {
                return first.deadlineNanos;
            }
            removeTimer(first);
            enqueue(first);
        }
        return Task.NO_DEADLINE;
    }

    private void runQueued(@Nullable PolledQueue watched) {
        Task oldest = null;
        for (Task task = queued.getAndSet(null), older; task != null; task = older) {
            older = task.next;
            task.next = oldest;
            oldest = task;
        }
        for (Task task = oldest, newer; task != null; task = newer) {
            newer = task.next;
            task.next = null;
            task.queued.getAndSet(false);
            // An interrupt, as of a cancelled FutureTask, was meant for an earlier task.
            Thread.interrupted();
            Guard.callBack(CALLBACK, watched, task.action);
        }
    }

    /** Returns false if the deadline came before any work. */
    private boolean await(long deadlineNanos) {
        try {
            return armedQueues.get() > 0
                    ? sleeper.pollAndAwait(waiting, hasWork, hasWork, deadlineNanos)
                    : sleeper.await(waiting, hasWork, deadlineNanos, false);
        } catch (RdmaException interrupted) {
            // The thread is the worker's, so an interrupt means nothing to it.
            Thread.interrupted();
            return true;
        }
    }

    /** Refuses further tasks, and drops the timers. */
    void stop() {
        synchronized (this) {
            stopped = true;
            while (!timers.isEmpty()) {
                removeTimer(timers.first());
            }
        }
        waiting.stopSweeping();
        sleeper.wakeAll();
    }

    /** Seals the queue once it is empty. It reads in the order in which a task moves on, so that it misses none. */
    private boolean hasEnded() {
        queued.compareAndSet(null, seal);
        return !hasTasks() && !running.get();
    }

    /** After {@link #stop}, waits for the queued tasks, unless the caller is one of them. An interrupt is kept for later. */
    void awaitEnd(long deadlineNanos) {
        boolean interrupted = false;
        while (!isCurrentThread()) {
            try {
                if (!closers.await(waiting, this::hasEnded, deadlineNanos, false)) {
                    Log.warn("a task on thread " + name + " has not returned, and its device closes without it");
                }
                break;
            } catch (RdmaException e) {
                interrupted |= Thread.interrupted();
            }
        }
        if (interrupted) {
            Thread.currentThread().interrupt();
        }
    }
}
