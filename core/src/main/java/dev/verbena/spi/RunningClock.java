package dev.verbena.spi;

import java.util.concurrent.locks.LockSupport;
import java.util.function.LongSupplier;

/**
 * A monotonic clock that stands still while the process is stopped, as by SIGSTOP, a debugger or a long garbage collection.
 * Timeouts run on it, so that a process which wakes up does not blame its peers for the time that it lost itself.
 *
 * <p>One thread calls {@link #tick} regularly, and the clock never runs more than {@link #MAX_STEP_NANOS} past the last tick. Any
 * thread may read it. Nothing allocates, so a full heap cannot stop the clock.
 */
final class RunningClock {
    static final long MAX_STEP_NANOS = 1_000_000_000;

    private final LongSupplier source;
    private volatile long stoppedNanos;
    private volatile long limitNanos;

    RunningClock(LongSupplier source) {
        this.source = source;
        limitNanos = source.getAsLong() + MAX_STEP_NANOS;
    }

    /** Returns a clock on {@link System#nanoTime}, with a daemon thread that ticks it. */
    static RunningClock start() {
        RunningClock clock = new RunningClock(System::nanoTime);
        Thread ticker = Thread.ofPlatform()
                .daemon()
                .name("verbena-clock")
                .inheritInheritableThreadLocals(false)
                .unstarted(clock::tickForever);
        ticker.setContextClassLoader(null);
        ticker.start();
        return clock;
    }

    long nanoTime() {
        // In this order, a reader that is stopped between the two still meets the limit from before the stop.
        long limit = limitNanos;
        long stopped = stoppedNanos;
        long running = source.getAsLong() - stopped;
        return running - limit < 0 ? running : limit;
    }

    @SuppressWarnings("NonAtomicVolatileUpdate") // It has one writer.
    void tick() {
        long real = source.getAsLong();
        stoppedNanos += Math.max(0, real - stoppedNanos - limitNanos);
        limitNanos = real - stoppedNanos + MAX_STEP_NANOS;
    }

    private void tickForever() {
        while (true) {
            LockSupport.parkNanos(MAX_STEP_NANOS / 2);
            // A container may interrupt every thread that it finds, which would make this one spin.
            Thread.interrupted();
            tick();
        }
    }
}
