package dev.verbena.common;

import dev.verbena.Verbena;
import java.util.ArrayDeque;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.Executor;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;

/**
 * Platform threads for disk I/O, which would pin a virtual thread's carrier. The one that went idle last gets the next task,
 * because its caches are warm; the JDK's pools take theirs in turn. The caller bounds the queue. Thread-safe.
 */
public final class DiskThreadPool implements Executor, AutoCloseable {
    private static final long IDLE_NANOS = TimeUnit.SECONDS.toNanos(30);

    private final ThreadFactory factory;
    private final int limit;
    private final ArrayDeque<Runnable> tasks = new ArrayDeque<>();
    private final ArrayDeque<Thread> idle = new ArrayDeque<>();
    private final Set<Thread> all = new HashSet<>();

    /** Whether one is on its way to the queue. It calls the next if it leaves work there, so short tasks wake few threads. */
    private boolean summoned;

    private boolean closed;

    public DiskThreadPool(String name, int limit) {
        this(Thread.ofPlatform().name(name + '-', 1).daemon().factory(), limit);
    }

    DiskThreadPool(ThreadFactory factory, int limit) {
        this.factory = factory;
        this.limit = limit;
    }

    @Override
    public void execute(Runnable task) {
        Thread helper;
        synchronized (this) {
            if (closed) {
                throw new RejectedExecutionException("the server is closed");
            }
            tasks.add(task);
            helper = summon();
        }
        LockSupport.unpark(helper);
    }

    /** Returns the thread to wake, if any. */
    private @Nullable Thread summon() {
        if (summoned || tasks.isEmpty() || (idle.isEmpty() && all.size() == limit)) {
            return null;
        }
        if (idle.isEmpty()) {
            try {
                Thread thread = factory.newThread(this::work);
                thread.start();
                all.add(thread);
            } catch (OutOfMemoryError noThread) {
                if (all.isEmpty()) {
                    throw noThread;
                }
                // Those that are running come back to the queue.
                return null;
            }
        }
        summoned = true;
        return idle.pollFirst();
    }

    private void work() {
        for (Runnable task = next(true); task != null; task = next(false)) {
            try {
                task.run();
            } catch (RuntimeException | Error e) {
                Log.warn("a task failed", e);
            }
        }
    }

    private @Nullable Runnable next(boolean isNew) {
        for (boolean called = isNew; ; called = true) {
            Runnable task;
            Thread helper;
            synchronized (this) {
                summoned &= !called;
                task = tasks.poll();
                helper = summon();
                if (task == null) {
                    idle.push(Thread.currentThread());
                }
            }
            LockSupport.unpark(helper);
            if (task != null || !awaitCall()) {
                return task;
            }
        }
    }

    /** Returns false if this thread is to end. */
    private boolean awaitCall() {
        Thread self = Thread.currentThread();
        long deadline = Verbena.nanoTime() + IDLE_NANOS;
        while (true) {
            synchronized (this) {
                if (!idle.contains(self)) {
                    return true;
                }
                if (closed || Verbena.nanoTime() - deadline > 0) {
                    idle.remove(self);
                    all.remove(self);
                    return false;
                }
            }
            // A task may have left an interrupt behind.
            Thread.interrupted();
            LockSupport.parkNanos(deadline - Verbena.nanoTime());
        }
    }

    /** Lets the tasks finish, and waits up to 10 s for them. */
    @Override
    public void close() {
        List<Thread> running;
        synchronized (this) {
            closed = true;
            running = List.copyOf(all);
        }
        running.forEach(LockSupport::unpark);
        if (!running.stream().allMatch(Threads::awaitEnd)) {
            Log.warn("a call is stuck in the storage, and is left behind");
        }
    }
}
