package dev.verbena;

import static java.util.Objects.requireNonNull;

import dev.verbena.guard.Callbacks;
import dev.verbena.internal.Checks;
import dev.verbena.spi.WorkerDriver;
import java.util.concurrent.Executor;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;

/**
 * A shard of a {@link Device}, and an event loop on it: UCX's {@code ucp_worker}, or a completion vector. Thread-safe, and closes with its
 * device.
 *
 * <p>A worker owns its completion queues, their queue pairs and, on a software device, their sockets and timers. Workers share no lock, so
 * each can use a core. Whoever polls or waits on one of its completion queues drives that worker alone.
 *
 * <p>Its {@linkplain Task tasks} run one at a time on its own thread, so state that only they touch needs no lock. They are callbacks: they
 * must not block, and they close objects with {@link Resource#closeLater}. What one throws is logged. When the device closes, the tasks
 * that are queued still run, and those that wait for a time do not.
 *
 * {@snippet :
 * Worker worker = device.nextWorker();
 * CompletionQueue completions = worker.createCompletionQueue(128);
 * task = worker.newTask(() -> {
 *     completions.poll(handler, 64);
 *     completions.requestTask(task);
 * });
 * completions.requestTask(task);
 * }
 */
public final class Worker implements Executor {
    private static final int MAX_EXECUTING = 1 << 20;

    final WorkerDriver driver;
    final WaitStrategy waiting;
    final EventLoop loop;

    /** The open ones. Written under the device's lifecycle lock. */
    volatile int completionQueues;

    private final Device device;
    private final int index;
    private final AtomicInteger executing = new AtomicInteger();

    Worker(Device device, int index) throws RdmaException {
        this.device = device;
        this.index = index;
        driver = device.driver.worker(index);
        waiting = new WaitStrategy(driver, device.driver.scheduler(), this::newTask);
        loop = new EventLoop(this);
    }

    public Device device() {
        return device;
    }

    /** Returns its number on the device, from 0. */
    public int index() {
        return index;
    }

    /** Creates a completion queue as {@link Device#createCompletionQueue} does. Queue pairs that report to it belong to this worker. */
    public CompletionQueue createCompletionQueue(int depth) throws RdmaException {
        Checks.atLeast("depth", depth, 1);
        device.capabilities().requireWithin(Limit.COMPLETION_QUEUE_DEPTH, depth, "use several completion queues");
        return device.create(device.heapShare.ofCompletions(depth), () -> new CompletionQueue(this, depth));
    }

    /** Creates an event queue whose events go to a handler, in order, as tasks of this worker. */
    public EventQueue createEventQueue(Consumer<? super Event> handler) {
        return EventQueue.handledOn(this, requireNonNull(handler));
    }

    /** Creates a task, which runs each time that it is scheduled. */
    public Task newTask(Runnable action) {
        return new Task(this, requireNonNull(action));
    }

    /**
     * Runs an action once, as a task, after those that are queued.
     *
     * @throws RejectedExecutionException if the device is closing, or 1,048,576 actions are queued
     */
    @Override
    public void execute(Runnable action) {
        requireNonNull(action);
        if (executing.incrementAndGet() > MAX_EXECUTING) {
            executing.getAndDecrement();
            throw new RejectedExecutionException(this + " has " + MAX_EXECUTING + " actions queued");
        }
        boolean accepted = loop.enqueue(newTask(() -> {
            executing.getAndDecrement();
            action.run();
        }));
        if (!accepted) {
            executing.getAndDecrement();
            throw new RejectedExecutionException(device + " is closed");
        }
    }

    /** Returns whether the caller is a task of this worker. */
    public boolean isCurrentThread() {
        return loop.isCurrentThread();
    }

    /** Returns whether the caller is a task of any worker, of any device, and so must not block. */
    public static boolean isInTask() {
        return Callbacks.ofThisThread().actor instanceof EventLoop;
    }

    /**
     * Does a bounded amount of a software device's work on the calling thread, without blocking or allocating, and runs no tasks. It is never
     * needed, but spares a busy loop the wake-up of the device's thread.
     *
     * @return how many sockets and timers were ready
     */
    public int progress() {
        device.requireOpen();
        return driver.progress();
    }

    @Override
    public String toString() {
        return "worker " + index + " of " + device;
    }
}
