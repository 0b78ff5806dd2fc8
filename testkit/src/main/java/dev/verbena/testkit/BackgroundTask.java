package dev.verbena.testkit;

import java.time.Duration;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import org.jspecify.annotations.Nullable;

/** A task that a test started. Its thread has ended by the time that {@code get} returns, so the queues that it used have no owner. */
final class BackgroundTask<T> extends FutureTask<T> {
    private static final Duration TIME_TO_END = Duration.ofMinutes(1);

    private final String name;
    private @Nullable Thread real;
    private @Nullable Future<?> simulated;
    private volatile boolean observed;

    private BackgroundTask(String name, Callable<T> task) {
        super(task);
        this.name = name;
    }

    static <T> BackgroundTask<T> start(@Nullable Simulation simulation, String name, Callable<T> task) {
        BackgroundTask<T> background = new BackgroundTask<>(name, task);
        if (simulation == null) {
            background.real = Thread.ofVirtual().name(name).start(background);
        } else {
            background.simulated = simulation.start(name, () -> {
                background.run();
                return name;
            });
        }
        return background;
    }

    @Override
    public T get() throws InterruptedException, ExecutionException {
        if (real != null) {
            real.join();
        } else if (simulated != null) {
            simulated.get();
        }
        observed = true;
        return super.get();
    }

    @Override
    public T get(long timeout, TimeUnit unit) throws InterruptedException, ExecutionException, TimeoutException {
        awaitEnd(unit.toNanos(timeout));
        observed = true;
        return super.get();
    }

    private void awaitEnd(long nanos) throws InterruptedException, ExecutionException, TimeoutException {
        if (simulated != null) {
            simulated.get(nanos, TimeUnit.NANOSECONDS);
        } else if (real != null && !real.join(Duration.ofNanos(nanos))) {
            throw new TimeoutException();
        }
    }

    /** Interrupts a task whose outcome no longer matters. */
    void abandon() {
        observed = true;
        cancel(true);
    }

    /** Waits for a task that is done or cancelled, and fails if it threw something that the test never saw. */
    void finish() throws InterruptedException, ExecutionException {
        try {
            awaitEnd(TIME_TO_END.toNanos());
        } catch (TimeoutException e) {
            throw new AssertionError("task " + name + " went on running after an interrupt", e);
        }
        if (!observed && state() == State.FAILED) {
            throw new AssertionError("task " + name + " failed: " + exceptionNow(), exceptionNow());
        }
    }
}
