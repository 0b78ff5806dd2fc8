package dev.verbena.spi;

import java.time.Duration;
import java.util.concurrent.locks.LockSupport;

final class SystemScheduler implements Scheduler {
    /** A few round trips on a fast link. */
    private static final long SPIN_NANOS = 50_000;

    private static final long NEVER_NANOS = Duration.ofDays(365).toNanos();

    private final RunningClock clock = RunningClock.start();

    @Override
    public long nanoTime() {
        return clock.nanoTime();
    }

    @Override
    public long spinNanos() {
        return SPIN_NANOS;
    }

    @Override
    @SuppressWarnings("ThreadPriorityCheck")
    public void yieldCore() {
        Thread.yield();
    }

    @Override
    public void park(long deadlineNanos) {
        long nanos = deadlineNanos - nanoTime();
        if (nanos < NEVER_NANOS) {
            LockSupport.parkNanos(nanos);
        } else {
            LockSupport.park();
        }
    }

    @Override
    public void unpark(Thread thread) {
        LockSupport.unpark(thread);
    }

    @Override
    public Thread start(String name, Runnable task) {
        return Thread.ofVirtual().name(name).start(task);
    }

    @Override
    public Thread startPlatform(String name, Runnable task) {
        return Thread.ofPlatform()
                .daemon()
                .name(name)
                .inheritInheritableThreadLocals(false)
                .start(task);
    }

    /** A timed park costs a virtual thread a timer task, and often the waking of the JDK's timer thread. */
    @Override
    public boolean isTimedParkCostly() {
        return Thread.currentThread().isVirtual();
    }
}
