package dev.verbena;

import dev.verbena.spi.DeviceDriver;
import dev.verbena.spi.Scheduler;
import java.time.Duration;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.BooleanSupplier;

/** How the threads of one device wait: by polling for a moment if they may, then by parking. */
final class Waiting {
    /** Far enough to mean "never", and near enough not to overflow. */
    static final Duration FOREVER = Duration.ofDays(365L * 100);

    private static final int MAX_BACK_OFF = 63;

    /** Two ends that sleep answer each other later than one spin lasts, and so would sleep for ever. This many spins outlast that. */
    static final int LONG_SPIN = 5;

    final Scheduler scheduler;

    private final DeviceDriver driver;
    private final AtomicBoolean spinning = new AtomicBoolean();
    private final Set<Thread> parked = ConcurrentHashMap.newKeySet();

    // Guarded by spinning.
    private int spinsToSkip;
    private int backOff;

    Waiting(DeviceDriver driver) {
        this.driver = driver;
        this.scheduler = driver.scheduler();
    }

    static Duration bounded(Duration timeout) {
        return timeout.isNegative() ? Duration.ZERO : timeout.compareTo(FOREVER) > 0 ? FOREVER : timeout;
    }

    long deadlineAfter(Duration timeout) {
        return scheduler.nanoTime() + bounded(timeout).toNanos();
    }

    boolean hasPassed(long deadlineNanos) {
        return scheduler.nanoTime() - deadlineNanos >= 0;
    }

    /**
     * Drives the device for a moment, which saves two thread wake-ups when the answer is near.
     *
     * @param usualNanos how long such waits have taken of late
     */
    @SuppressWarnings("ThreadPriorityCheck") // The peer may need this very core.
    boolean spin(BooleanSupplier ready, long deadlineNanos, long usualNanos) {
        // One thread can do all the work of a device. More would only take its core.
        if (!spinning.compareAndSet(false, true)) {
            return ready.getAsBoolean();
        }
        try {
            long shortSpin = scheduler.spinNanos();
            boolean isNear = usualNanos < LONG_SPIN * shortSpin;
            if (spinsToSkip > 0 && !isNear) {
                spinsToSkip--;
                driver.progress();
                return ready.getAsBoolean();
            }
            long began = scheduler.nanoTime();
            long end = began + (isNear ? LONG_SPIN : 1) * shortSpin;
            do {
                driver.progress();
                if (ready.getAsBoolean()) {
                    backOff /= 2;
                    return true;
                }
                if (isNear && hasPassed(began + shortSpin)) {
                    Thread.yield();
                }
            } while (!hasPassed(end) && !hasPassed(deadlineNanos));
            // The peer is slow, or needs this very core. Either way, try less often.
            spinsToSkip = backOff;
            backOff = Math.min(2 * backOff + 1, MAX_BACK_OFF);
            return false;
        } finally {
            spinning.set(false);
        }
    }

    /**
     * Parks until {@code ready} holds or the deadline passes. Whoever makes it hold must unpark this thread.
     *
     * @param needsDevice whether the device must be kept running meanwhile, promptly
     */
    boolean park(BooleanSupplier ready, long deadlineNanos, boolean needsDevice) throws RdmaException {
        Thread self = Thread.currentThread();
        parked.add(self);
        if (needsDevice) {
            driver.beginSleep();
        }
        try {
            while (!ready.getAsBoolean()) {
                requireNotInterrupted();
                if (hasPassed(deadlineNanos)) {
                    return false;
                }
                scheduler.park(deadlineNanos);
            }
            return true;
        } finally {
            if (needsDevice) {
                driver.endSleep();
            }
            parked.remove(self);
        }
    }

    static void requireNotInterrupted() throws RdmaException {
        if (Thread.currentThread().isInterrupted()) {
            throw new RdmaException(Reason.INTERRUPTED, "the thread was interrupted");
        }
    }

    void wakeEveryone() {
        parked.forEach(scheduler::unpark);
    }
}
