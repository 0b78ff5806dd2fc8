package dev.verbena.spi;

import java.util.concurrent.locks.LockSupport;

final class SystemScheduler implements Scheduler {
    // A few round trips on a fast link. On one core, spinning only delays the peer.
    private final long spinNanos = Runtime.getRuntime().availableProcessors() > 1 ? 50_000 : 0;
    private final RunningClock clock = RunningClock.start();

    @Override
    public long nanoTime() {
        return clock.nanoTime();
    }

    @Override
    public long spinNanos() {
        return spinNanos;
    }

    @Override
    public void park(long deadlineNanos) {
        LockSupport.parkNanos(deadlineNanos - nanoTime());
    }

    @Override
    public void unpark(Thread thread) {
        LockSupport.unpark(thread);
    }

    @Override
    public Thread start(String name, Runnable task) {
        return Thread.ofVirtual().name(name).start(task);
    }
}
