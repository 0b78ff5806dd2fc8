package dev.verbena.testkit.sim;

import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;

/**
 * Finds the driving thread blocked outside the simulator, fails the simulation, and frees the thread so that it can be told.
 *
 * <p>Nothing can be thrown into a wait, and {@code CompletableFuture.join} or a lock ignores an interrupt. So another thread drives
 * until the wait ends, and the driver gets the failure from its next call. An interrupt is the last resort, because the thread may
 * only have forgotten to close the simulation, and now waits for something else.
 */
final class DriverWatchdog {
    private final VirtualScheduler scheduler;
    private final Drivers drivers;
    private final WaitWatch watch;
    private final long seed;
    private final Thread thread = newThread("verbena-simulation-watchdog", this::run);
    private volatile boolean stopped;
    private volatile @Nullable Thread interrupted;

    DriverWatchdog(VirtualScheduler scheduler, Drivers drivers, WaitWatch watch, long seed) {
        this.scheduler = scheduler;
        this.drivers = drivers;
        this.watch = watch;
        this.seed = seed;
    }

    private static Thread newThread(String name, Runnable task) {
        return Thread.ofPlatform().daemon().name(name).unstarted(task);
    }

    void start() {
        thread.start();
    }

    void stop() {
        stopped = true;
        LockSupport.unpark(thread);
    }

    /** Clears the caller's interrupt status if this set it. */
    void withdrawInterrupt() {
        if (Thread.currentThread().equals(interrupted)) {
            interrupted = null;
            Thread.interrupted();
        }
    }

    private void run() {
        while (tick()) {
            Thread driver = drivers.expected();
            if (driver != null && sample(driver)) {
                free(driver);
            }
        }
    }

    private boolean sample(Thread driver) {
        if (scheduler.hasMovedSinceAsked()) {
            watch.reset();
            return false;
        }
        return watch.sample(driver);
    }

    private void free(Thread driver) {
        long crossings = drivers.crossings();
        IllegalStateException failure = WaitWatch.explain(driver, seed);
        if (scheduler.hasMovedSinceAsked()) {
            watch.reset();
            return;
        }
        if (scheduler.fail(failure)) {
            // In case the wait never ends.
            System.getLogger("dev.verbena").log(System.Logger.Level.WARNING, failure.getMessage());
        }
        AtomicBoolean ranOut = new AtomicBoolean();
        // Not on this thread, because the driver may hold a device's lock.
        Thread standIn = newThread(
                "verbena-simulation-driver",
                () -> ranOut.set(scheduler.driveWhile(() -> drivers.crossings() == crossings && staysBlocked(driver))));
        standIn.start();
        watch.reset();
        boolean blocked = true;
        while (tick() && drivers.crossings() == crossings && (standIn.isAlive() || ranOut.get())) {
            blocked = blocked && staysBlocked(driver);
            if (blocked) {
                sample(driver);
                if (watch.isLongStuck()) {
                    interrupted = driver;
                    driver.interrupt();
                    blocked = false;
                }
            }
        }
        watch.reset();
    }

    /** Looks twice, since a loop may be between two of its sleeps. */
    private static boolean staysBlocked(Thread driver) {
        if (RealThreads.isWaiting(driver)) {
            return true;
        }
        LockSupport.parkNanos(WaitWatch.TICK_NANOS);
        return RealThreads.isWaiting(driver);
    }

    /** Returns false once the simulation is closed. */
    private boolean tick() {
        // With the status set, parking would return at once.
        Thread.interrupted();
        LockSupport.parkNanos(WaitWatch.TICK_NANOS);
        return !stopped;
    }
}
