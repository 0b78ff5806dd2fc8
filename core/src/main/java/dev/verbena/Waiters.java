package dev.verbena;

import dev.verbena.spi.Scheduler;
import java.util.Arrays;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.BooleanSupplier;

/** The threads that wait for one object. Waking them neither locks nor allocates, so a provider may do it. */
final class Waiters {
    private static final Thread[] NONE = {};

    private final Device device;
    private final AtomicReference<Thread[]> threads = new AtomicReference<>(NONE);

    /** A running mean of how long waits take. An update may be lost. */
    private volatile long usualNanos;

    Waiters(Device device) {
        this.device = device;
    }

    /** Polls for a moment while {@code ready} does not hold, and then sleeps until {@code armedAndReady} does. */
    void spinAndAwait(BooleanSupplier ready, BooleanSupplier armedAndReady, long deadlineNanos) throws RdmaException {
        Scheduler scheduler = device.waiting.scheduler;
        long began = scheduler.nanoTime();
        long usual = usualNanos;
        if (!device.waiting.spin(ready, deadlineNanos, usual)) {
            await(armedAndReady, deadlineNanos, true);
        }
        long took = Math.min(scheduler.nanoTime() - began, 4 * Waiting.LONG_SPIN * scheduler.spinNanos());
        usualNanos = usual + (took - usual) / 8;
    }

    /** See {@link Waiting#park}. Whoever makes {@code ready} hold calls {@link #wakeAll} afterwards. */
    boolean await(BooleanSupplier ready, long deadlineNanos, boolean needsDevice) throws RdmaException {
        Thread self = Thread.currentThread();
        threads.updateAndGet(old -> {
            Thread[] more = Arrays.copyOf(old, old.length + 1);
            more[old.length] = self;
            return more;
        });
        try {
            return device.waiting.park(ready, deadlineNanos, needsDevice);
        } finally {
            threads.updateAndGet(old -> old.length == 1
                    ? NONE
                    : Arrays.stream(old).filter(thread -> !thread.equals(self)).toArray(Thread[]::new));
        }
    }

    void wakeAll() {
        for (Thread thread : threads.get()) {
            device.waiting.scheduler.unpark(thread);
        }
    }
}
