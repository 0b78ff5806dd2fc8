package dev.verbena;

import java.util.Arrays;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.BooleanSupplier;

/** The threads that wait for one object. Waking them neither locks nor allocates, so a provider may do it. */
final class Waiters {
    private static final Thread[] NONE = {};

    private final Device device;
    private final AtomicReference<Thread[]> threads = new AtomicReference<>(NONE);

    Waiters(Device device) {
        this.device = device;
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
