package dev.verbena.testkit.sim;

import java.util.Set;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Finds the driving thread blocked outside the simulator, fails the simulation, and frees the thread so that it can be told.
 *
 * <p>Nothing can be thrown into a wait, and {@code CompletableFuture.join} or a lock ignores an interrupt. So another thread drives
 * until the wait ends, and the driver gets the failure from its next call. An interrupt is the last resort, and only for a thread
 * that is still in the code which created the simulation. Any other may be running a later test, after one that did not close it.
 */
final class DriverWatchdog {
    private final VirtualScheduler scheduler;
    private final DriverThreads drivers;
    private final BlockedThreadDetector watch;
    private final long seed;
    private final Set<String> creators = creators();
    private final Thread thread;
    private volatile boolean stopped;
    private volatile @Nullable Thread interrupted;

    DriverWatchdog(VirtualScheduler scheduler, DriverThreads drivers, BlockedThreadDetector watch, long seed) {
        this.scheduler = scheduler;
        this.drivers = drivers;
        this.watch = watch;
        this.seed = seed;
        thread =
                Thread.ofPlatform().daemon().name("verbena-simulation-watchdog").start(this::run);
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
        IllegalStateException failure = BlockedThreadDetector.explain(driver, seed);
        if (scheduler.hasMovedSinceAsked() || drivesAnother(driver)) {
            watch.reset();
            return;
        }
        if (scheduler.fail(failure)) {
            // In case the wait never ends.
            System.getLogger("dev.verbena").log(System.Logger.Level.WARNING, failure.getMessage());
        }
        AtomicBoolean ranOut = new AtomicBoolean();
        // Not on this thread, because the driver may hold a device's lock.
        BooleanSupplier needed = () -> drivers.crossings() == crossings && staysBlocked(driver);
        Thread standIn = Thread.ofPlatform()
                .daemon()
                .name("verbena-simulation-driver")
                .start(() -> ranOut.set(scheduler.driveWhile(needed)));
        watch.reset();
        boolean blocked = true;
        while (tick() && drivers.crossings() == crossings && (standIn.isAlive() || ranOut.get())) {
            blocked = blocked && staysBlocked(driver);
            if (blocked) {
                sample(driver);
                if (watch.isLongStuck()) {
                    interruptIfInCreator(driver);
                    blocked = false;
                }
            }
        }
        watch.reset();
    }

    private boolean drivesAnother(Thread driver) {
        return !drivers.isEntered() && classesOf(driver).anyMatch(VirtualScheduler.class.getName()::equals);
    }

    private void interruptIfInCreator(Thread driver) {
        if (classesOf(driver).anyMatch(creators::contains)) {
            interrupted = driver;
            driver.interrupt();
        }
    }

    /** Returns the classes that are calling, up to the reflective call by which a framework runs a test or builds its instance. */
    private static Set<String> creators() {
        return Stream.of(new Throwable().getStackTrace())
                .takeWhile(frame -> !frame.getClassName().startsWith("java.lang.reflect."))
                .filter(BlockedThreadDetector::isApplication)
                .map(DriverWatchdog::topLevelClassOf)
                .collect(Collectors.toUnmodifiableSet());
    }

    private static Stream<String> classesOf(Thread thread) {
        return Stream.of(thread.getStackTrace()).map(DriverWatchdog::topLevelClassOf);
    }

    private static String topLevelClassOf(StackTraceElement frame) {
        int nested = frame.getClassName().indexOf('$');
        return nested < 0 ? frame.getClassName() : frame.getClassName().substring(0, nested);
    }

    /** Looks twice, since a loop may be between two of its sleeps. */
    private static boolean staysBlocked(Thread driver) {
        if (RealThreads.isWaiting(driver)) {
            return true;
        }
        LockSupport.parkNanos(BlockedThreadDetector.TICK_NANOS);
        return RealThreads.isWaiting(driver);
    }

    /** Returns false once the simulation is closed. */
    private boolean tick() {
        // With the status set, parking would return at once.
        Thread.interrupted();
        LockSupport.parkNanos(BlockedThreadDetector.TICK_NANOS);
        return !stopped;
    }
}
