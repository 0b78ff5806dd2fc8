package dev.verbena.testkit.sim;

import java.time.Duration;
import java.util.LinkedHashSet;
import java.util.Set;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;

/** The result of a simulated thread. Waiting for it moves the simulation, and a timeout is on the virtual clock. */
final class SimulatedFuture<T> extends FutureTask<T> {
    private static final long FOREVER_NANOS = Duration.ofDays(365L * 100).toNanos();

    private final VirtualScheduler scheduler;
    private final Set<Thread> waiters = new LinkedHashSet<>();

    SimulatedFuture(VirtualScheduler scheduler, Callable<T> task) {
        super(task);
        this.scheduler = scheduler;
    }

    @Override
    public T get() throws InterruptedException, ExecutionException {
        await(FOREVER_NANOS);
        return super.get();
    }

    @Override
    public T get(long timeout, TimeUnit unit) throws InterruptedException, ExecutionException, TimeoutException {
        await(Math.clamp(unit.toNanos(timeout), 0, FOREVER_NANOS));
        return super.get(0, unit);
    }

    private void await(long nanos) throws InterruptedException {
        long deadline = scheduler.nanoTime() + nanos;
        waiters.add(Thread.currentThread());
        try {
            while (!isDone() && scheduler.nanoTime() - deadline < 0) {
                if (Thread.interrupted()) {
                    throw new InterruptedException();
                }
                scheduler.park(deadline);
            }
        } finally {
            waiters.remove(Thread.currentThread());
        }
    }

    @Override
    protected void done() {
        waiters.forEach(scheduler::unpark);
    }
}
