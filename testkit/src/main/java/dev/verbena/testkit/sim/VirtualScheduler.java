package dev.verbena.testkit.sim;

import dev.verbena.spi.Scheduler;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.function.BooleanSupplier;
import java.util.random.RandomGenerator;

/**
 * The clock and the threads of a simulation. The one thread that was not started here drives: while it waits, it gives
 * turns to the devices and to the other threads, and moves the clock when none of them can go on.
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
    private final RandomGenerator random;
    private final List<SimulatedThread> threads = new ArrayList<>();
    private boolean driverUnparked;

    VirtualScheduler(Fabric fabric, RandomGenerator random) {
        this.fabric = fabric;
        this.random = random;
    }

    @Override
    public long nanoTime() {
        return START_NANOS + fabric.timeline.elapsed();
    }

    Duration elapsed() {
        return Duration.ofNanos(fabric.timeline.elapsed());
    }

    @Override
    public long spinNanos() {
        return 0;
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
        SimulatedThread thread = new SimulatedThread(name, task);
        threads.add(thread);
        thread.start();
        return thread;
    }

    /** Waits until a condition holds. Returns false once the deadline is reached and all that was due by then is done. */
    boolean await(BooleanSupplier condition, long deadlineNanos) {
        if (Thread.currentThread() instanceof SimulatedThread simulated) {
            simulated.pauseUntil(condition, deadlineNanos);
            return condition.getAsBoolean();
        }
        long began = nanoTime();
        boolean endless = deadlineNanos - began >= NEVER_NANOS;
        while (!condition.getAsBoolean()) {
            long idle = step();
            if (idle > 0 && !condition.getAsBoolean()) {
                long jump = Math.min(idle, deadlineNanos - nanoTime());
                if (jump <= 0) {
                    return false;
                }
                if (jump >= NEVER_NANOS || (endless && nanoTime() - began >= FRUITLESS_NANOS)) {
                    throw new IllegalStateException("every thread of the simulation waits, and nothing is due that"
                            + " could wake one (seed " + fabric.options.seed() + ")");
                }
                fabric.timeline.advance(jump);
            }
        }
        return true;
    }

    /** Does all that is due, and returns whether nothing more ever will be. */
    boolean isIdle() {
        if (Thread.currentThread() instanceof SimulatedThread) {
            return false;
        }
        await(() -> false, nanoTime());
        return step() >= NEVER_NANOS;
    }

    /** Gives a turn to each device and to one thread. Returns how long nothing more can happen. */
    private long step() {
        long idle = fabric.turn();
        List<SimulatedThread> ready = new ArrayList<>();
        for (SimulatedThread thread : threads) {
            long wait = thread.nanosToWait(nanoTime());
            idle = Math.min(idle, wait);
            if (wait == 0) {
                ready.add(thread);
            }
        }
        if (!ready.isEmpty()) {
            run(ready.get(random.nextInt(ready.size())));
        }
        return idle;
    }

    private void run(SimulatedThread thread) {
        fabric.timeline.record(threads.indexOf(thread));
        thread.takeTurn();
        if (thread.hasEnded()) {
            threads.remove(thread);
            Throwable failure = thread.failure();
            if (failure != null) {
                throw new IllegalStateException(
                        "thread " + thread.getName() + " failed (seed " + fabric.options.seed() + ")", failure);
            }
        }
    }

    void endThreads() {
        threads.forEach(Thread::interrupt);
        if (!await(threads::isEmpty, nanoTime() + TIME_TO_END.toNanos())) {
            throw new IllegalStateException("these threads went on waiting after an interrupt: "
                    + threads.stream().map(Thread::getName).toList());
        }
    }
}
