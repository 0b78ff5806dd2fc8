package dev.verbena.testkit;

import dev.verbena.Verbena;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import org.jspecify.annotations.Nullable;

/** A task that a test started. Its thread has ended by the time that {@code get} returns, so the queues that it used have no owner. */
final class BackgroundTask<T> extends FutureTask<T> {
    private final String name;
    private final Future<?> threadEnd;
    private volatile boolean observed;

    BackgroundTask(@Nullable Simulation simulation, String name, Callable<T> task) {
        super(task);
        this.name = name;
        threadEnd = simulation != null
                ? simulation.start(name, Executors.callable(this))
                : endOf(Thread.ofVirtual().name(name).start(this));
    }

    private static Future<?> endOf(Thread thread) {
        FutureTask<?> end = new FutureTask<>(() -> thread.join(Verbena.FOREVER));
        Thread.startVirtualThread(end);
        return end;
    }

    @Override
    public T get() throws InterruptedException, ExecutionException {
        threadEnd.get();
        observed = true;
        return super.get();
    }

    @Override
    public T get(long timeout, TimeUnit unit) throws InterruptedException, ExecutionException, TimeoutException {
        threadEnd.get(timeout, unit);
        observed = true;
        return super.get();
    }

    /** Interrupts a task whose outcome no longer matters. */
    void abandon() {
        observed = true;
        cancel(true);
    }

    /** Waits for a task that is done or cancelled, and fails if it threw something that the test never saw. */
    void finish() throws InterruptedException, ExecutionException {
        try {
            threadEnd.get(1, TimeUnit.MINUTES);
        } catch (TimeoutException e) {
            throw new AssertionError("task " + name + " went on running after an interrupt", e);
        }
        if (!observed && state() == State.FAILED) {
            throw new AssertionError("task " + name + " failed: " + exceptionNow(), exceptionNow());
        }
    }
}
