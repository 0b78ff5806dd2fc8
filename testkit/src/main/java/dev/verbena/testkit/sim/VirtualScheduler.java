package dev.verbena.testkit.sim;

import dev.verbena.spi.Scheduler;
import java.time.Duration;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentSkipListMap;
import java.util.concurrent.atomic.AtomicReference;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.BooleanSupplier;
import java.util.random.RandomGenerator;
import org.jspecify.annotations.Nullable;

/**
 * The clock and the threads of a simulation. The driver is the one thread that was not started here. While it waits, it polls the
 * devices, runs the other threads one at a time, and moves the clock when none of them can go on.
 *
 * <p>A thread that blocks in any other way fails the simulation. The driver is told once, and can then go on to close things.
 */
final class VirtualScheduler implements Scheduler {
    /** The clock overflows one second in, as {@link System#nanoTime} may, which exposes a comparison with {@code <}. */
    private static final long START_NANOS = Long.MAX_VALUE - 1_000_000_000;

    /** A wait this long has no deadline to speak of. */
    private static final long NEVER_NANOS = Duration.ofDays(300).toNanos();

    /** Keep-alive timers would carry such a wait on for ever. */
    private static final long FRUITLESS_NANOS = Duration.ofDays(7).toNanos();

    private static final Duration TIME_TO_END = Duration.ofMinutes(1);

    private final Fabric fabric;
    private final RunQueue runQueue;
    private final RealThreads real = new RealThreads();
    private final DriverThreads drivers = new DriverThreads();
    private final DriverWatchdog watchdog;

    /** By thread ID, which is the order in which they started. */
    private final Map<Long, SimulatedThread> threads = new ConcurrentSkipListMap<>();

    /** Those that were found blocked, and ignored an interrupt. Their turn has not ended. */
    private final Set<SimulatedThread> stuck = new LinkedHashSet<>();

    /** Held for a step. Only the watchdog's stand-in ever competes with the driver for it. */
    private final ReentrantLock stepping = new ReentrantLock();

    private final AtomicReference<@Nullable IllegalStateException> untold = new AtomicReference<>();
    private volatile boolean moved;
    private volatile boolean inTurn;
    private boolean closing;
    private boolean driverUnparked;
    private long started;

    VirtualScheduler(Fabric fabric, RandomGenerator random) {
        this.fabric = fabric;
        runQueue = new RunQueue(random);
        watchdog = new DriverWatchdog(
                this, drivers, new BlockedThreadDetector(real, threads::containsKey), fabric.options.seed());
    }

    @Override
    public long nanoTime() {
        return START_NANOS + fabric.timeline.elapsed;
    }

    @Override
    public long spinNanos() {
        return 0;
    }

    @Override
    public void yieldCore() {
        // The seed alone decides which thread runs next.
    }

    @Override
    public void park(long deadlineNanos) {
        Thread self = Thread.currentThread();
        if (self instanceof SimulatedThread simulated) {
            simulated.park(deadlineNanos);
        } else {
            await(() -> driverUnparked || self.isInterrupted(), deadlineNanos);
            driverUnparked = false;
        }
    }

    @Override
    public void unpark(Thread thread) {
        if (thread instanceof SimulatedThread simulated) {
            simulated.unpark();
        } else {
            driverUnparked = true;
        }
    }

    @Override
    public Thread start(String name, Runnable task) {
        SimulatedThread thread = new SimulatedThread(name, started++, task, runQueue::onUnpark);
        threads.put(thread.threadId(), thread);
        runQueue.addNew(thread);
        thread.start();
        return thread;
    }

    @Override
    public Thread startPlatform(String name, Runnable task) {
        return start(name, task);
    }

    @Override
    public boolean isTimedParkCostly() {
        return false;
    }

    /** Waits until the deadline is reached and all that was due by then is done. */
    void sleep(long deadlineNanos) {
        if (Thread.currentThread() instanceof SimulatedThread simulated) {
            simulated.pauseUntil(null, deadlineNanos);
        } else {
            await(() -> false, deadlineNanos);
        }
    }

    /** Waits until a condition holds. Returns false once the deadline is reached and all that was due by then is done. */
    boolean await(BooleanSupplier condition, long deadlineNanos) {
        if (Thread.currentThread() instanceof SimulatedThread simulated) {
            simulated.pauseUntil(condition, deadlineNanos);
            return condition.getAsBoolean();
        }
        enter();
        try {
            boolean holds = drive(condition, deadlineNanos);
            throwIfFailed();
            return holds;
        } finally {
            drivers.leave();
        }
    }

    private void enter() {
        Thread other = drivers.enter();
        if (other != null) {
            String message = "threads \"" + Thread.currentThread().getName() + "\" and \"" + other.getName()
                    + "\" both use the simulation, which started neither (seed " + fabric.options.seed()
                    + "). Run tasks with Simulation.start or Testbed.start, and not on an executor or a thread of"
                    + " your own";
            fail(new IllegalStateException(message));
            throw new IllegalStateException(message);
        }
        // A stand-in takes no further step now, but may be in one.
        stepping.lock();
        try {
            moved = true;
        } finally {
            stepping.unlock();
        }
    }

    private boolean drive(BooleanSupplier condition, long deadlineNanos) {
        long began = nanoTime();
        boolean endless = deadlineNanos - began >= NEVER_NANOS;
        while (!condition.getAsBoolean()) {
            throwIfFailed();
            long idle = step();
            if (idle > 0 && !condition.getAsBoolean()) {
                long jump = Math.min(idle, deadlineNanos - nanoTime());
                if (jump <= 0) {
                    return false;
                }
                throwIfFailed();
                if (jump >= NEVER_NANOS || (endless && nanoTime() - began >= FRUITLESS_NANOS)) {
                    throw new IllegalStateException("every thread of the simulation waits, and nothing is due that"
                            + " could wake one (seed " + fabric.options.seed() + ")");
                }
                fabric.timeline.elapsed += jump;
            }
        }
        return true;
    }

    /**
     * Drives a failed simulation in place of its blocked driver. When nothing more can happen it interrupts the threads, so that
     * they release their locks.
     *
     * @return true if it can do no more, and false if it is no longer needed
     */
    boolean driveWhile(BooleanSupplier needed) {
        long began = nanoTime();
        long nextPause = 0;
        boolean interrupted = false;
        // The driver has the lock if it is blocked in a callback.
        while (stepping.tryLock()) {
            try {
                if (!needed.getAsBoolean()) {
                    return false;
                }
                long idle = step();
                long passed = nanoTime() - began;
                if (idle > 0 && idle >= nextPause - passed) {
                    // A driver that was woken needs real time to show it, in which virtual timeouts should not pass.
                    LockSupport.parkNanos(BlockedThreadDetector.TICK_NANOS);
                    nextPause = 4 * (passed + Math.min(idle, NEVER_NANOS));
                    if (!needed.getAsBoolean()) {
                        return false;
                    }
                }
                if (idle < NEVER_NANOS && passed < FRUITLESS_NANOS) {
                    fabric.timeline.elapsed += idle;
                } else if (idle > 0 && interrupted) {
                    return true;
                } else if (!interrupted) {
                    threads.values().forEach(Thread::interrupt);
                    interrupted = true;
                }
            } catch (RuntimeException e) {
                fail(new IllegalStateException(e));
                return true;
            } finally {
                stepping.unlock();
            }
        }
        return true;
    }

    /** Does all that is due, and returns whether nothing more ever will be. */
    boolean isIdle() {
        if (Thread.currentThread() instanceof SimulatedThread) {
            return false;
        }
        sleep(nanoTime());
        return step() >= NEVER_NANOS;
    }

    /** Polls each device, and runs one thread until it pauses. Returns how long nothing more can happen. */
    private long step() {
        stepping.lock();
        try {
            moved = true;
            long idle = fabric.turn();
            for (SimulatedThread thread : List.copyOf(stuck)) {
                if (thread.awaitPause(0)) {
                    endTurn(thread);
                }
            }
            SimulatedThread next = runQueue.take(nanoTime());
            if (next == null) {
                return Math.min(idle, runQueue.nanosToNextDeadline(nanoTime()));
            }
            run(next);
            return 0;
        } finally {
            stepping.unlock();
        }
    }

    private void run(SimulatedThread thread) {
        fabric.timeline.record(thread.number);
        thread.beginTurn();
        if (!awaitPause(thread)) {
            fail(BlockedThreadDetector.explain(thread, fabric.options.seed()));
            thread.interrupt();
            if (!awaitPause(thread)) {
                stuck.add(thread);
                return;
            }
        }
        endTurn(thread);
    }

    /** Returns false if the thread is blocked outside the simulator. */
    private boolean awaitPause(SimulatedThread thread) {
        long driver = Thread.currentThread().threadId();
        BlockedThreadDetector watch = new BlockedThreadDetector(real, id -> id == driver || threads.containsKey(id));
        inTurn = true;
        try {
            while (!thread.awaitPause(BlockedThreadDetector.TICK_NANOS)) {
                if (watch.sample(thread)) {
                    return thread.awaitPause(0);
                }
            }
            return true;
        } finally {
            moved = true;
            inTurn = false;
        }
    }

    private void endTurn(SimulatedThread thread) {
        stuck.remove(thread);
        if (!thread.ended) {
            runQueue.addPaused(thread, nanoTime());
            return;
        }
        threads.remove(thread.threadId());
        Throwable failure = thread.failure;
        if (failure != null) {
            throwIfFailed();
            throw new IllegalStateException(
                    "thread " + thread.getName() + " failed (seed " + fabric.options.seed() + ")", failure);
        }
    }

    /** Returns whether a driver has been at work here since the last call. For the watchdog. */
    boolean hasMovedSinceAsked() {
        boolean result = inTurn || moved;
        moved = false;
        return result;
    }

    /** Records a failure for the driver. Returns false if it has yet to be told of an earlier one, which stands. Any thread. */
    boolean fail(IllegalStateException failure) {
        return untold.compareAndSet(null, failure);
    }

    /** Throws the failure that the driver has not been told of, if there is one. */
    void throwIfFailed() {
        if (untold.get() != null && !closing && drivers.isDriver()) {
            throwUntoldFailure(null);
        }
    }

    void throwUntoldFailure(@Nullable Throwable consequence) {
        IllegalStateException failure = untold.getAndSet(null);
        watchdog.withdrawInterrupt();
        if (failure != null) {
            IllegalStateException told = new IllegalStateException(failure.getMessage(), failure.getCause());
            if (consequence != null) {
                told.addSuppressed(consequence);
            }
            throw told;
        }
    }

    /** Closes the devices and ends the threads. A failure is thrown afterwards, so that it leaves nothing half closed. */
    void close(Runnable closeDevices) {
        closing = true;
        watchdog.withdrawInterrupt();
        try {
            try {
                await(() -> true, nanoTime());
            } finally {
                closeAndEndThreads(closeDevices);
            }
        } catch (RuntimeException e) {
            throwUntoldFailure(e);
            throw e;
        } finally {
            watchdog.stop();
        }
        throwUntoldFailure(null);
    }

    private void closeAndEndThreads(Runnable closeDevices) {
        try {
            closeDevices.run();
        } finally {
            threads.values().forEach(Thread::interrupt);
            awaitEndOfThreads();
            // The others may have released what these waited for. Any that are still blocked are left behind as
            // daemons.
            List.copyOf(stuck).stream().filter(this::awaitPause).forEach(this::endTurn);
            awaitEndOfThreads();
        }
    }

    private void awaitEndOfThreads() {
        if (!await(() -> threads.size() == stuck.size(), nanoTime() + TIME_TO_END.toNanos())) {
            throw new IllegalStateException("these threads went on waiting after an interrupt: "
                    + threads.values().stream().map(Thread::getName).toList());
        }
    }
}
