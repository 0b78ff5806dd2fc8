package dev.verbena;

import java.util.function.BooleanSupplier;

/**
 * Threads that wait for a condition of the caller's own, on a device's clock, and so also in a simulation. Thread-safe, and needs no closing.
 * It outlives its device, whose closing has every waiter test its condition again.
 */
public final class WaitSet {
    private final Device device;
    private final WaitQueue waiters = new WaitQueue();

    public WaitSet(Device device) {
        this.device = device;
    }

    /**
     * Sleeps until a condition holds, which is tested without any lock. Returns false at the {@linkplain Device#deadlineAfter deadline}.
     *
     * @throws RdmaException with {@link Reason#INTERRUPTED}
     */
    public boolean await(BooleanSupplier condition, long deadlineNanos) throws RdmaException {
        return waiters.await(device.waiting, condition, deadlineNanos, false);
    }

    /** Has the waiters test their conditions again. Neither blocks nor allocates, so an event queue's wake-up hook may call it. */
    public void wakeAll() {
        waiters.wakeAll();
    }
}
