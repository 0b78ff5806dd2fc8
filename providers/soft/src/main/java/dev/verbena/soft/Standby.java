package dev.verbena.soft;

import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;

/**
 * Says how long a worker's background thread stays out of the way of the program's threads that poll. Thread-safe, and only the background thread calls
 * {@link #napNanos}.
 */
final class Standby {
    /** How long after the last poll the background thread stays out of the way. */
    private static final long NANOS = 1_000_000;

    /** The same while a thread sleeps, which the poller may not be serving. */
    private static final long WITH_SLEEPERS_NANOS = 200_000;

    private static final long MAX_NAP_NANOS = 8_000_000;

    private final AtomicInteger sleepers = new AtomicInteger();
    private final AtomicLong pollersOwnUntil;

    /**
     * The background thread sets this and then reads {@link #sleepers}. A thread that goes to sleep raises {@code sleepers} and then reads
     * this. So a long nap either is not begun, or is cut short.
     */
    private volatile boolean napIsLong;

    /** Keeps the naps short while threads sleep only for moments. */
    private volatile boolean sleptSinceLastNap;

    private long lastNapNanos;

    Standby(long now) {
        pollersOwnUntil = new AtomicLong(now);
    }

    void onPoll(long now) {
        pollersOwnUntil.setRelease(now + (hasSleepers() ? WITH_SLEEPERS_NANOS : NANOS));
    }

    /** Returns whether the background thread's nap must be cut short. {@code isPolled} says that another thread polls, or soon will. */
    boolean beginSleep(boolean isPolled, long now) {
        sleepers.getAndIncrement();
        if (!sleptSinceLastNap) {
            sleptSinceLastNap = true;
        }
        if (!isPolled) {
            pollersOwnUntil.set(now);
            return true;
        }
        // The threads of the last batch are running one after the other, and the last of them will poll.
        pollersOwnUntil.setRelease(now + WITH_SLEEPERS_NANOS);
        if (napIsLong) {
            napIsLong = false;
            return true;
        }
        return false;
    }

    void endSleep() {
        sleepers.getAndDecrement();
    }

    boolean hasSleepers() {
        return sleepers.get() > 0;
    }

    /** Returns how long the background thread naps before it looks again. If that is not positive, it takes over. */
    long napNanos(long now, boolean isBatchRunning, boolean isLocked) {
        long left = pollersOwnUntil.get() - now;
        if (left <= 0 && isBatchRunning && -left < MAX_NAP_NANOS) {
            // Woken threads wait for a core, and the last of them will poll. Taking over would only take that core.
            return NANOS;
        }
        if (left <= 0 && isLocked) {
            // A long poll iteration is under way.
            return WITH_SLEEPERS_NANOS;
        }
        // Each look interrupts a poller on a busy machine, so it looks less often the longer polling goes on.
        napIsLong = true;
        boolean mayHaveSleepers = hasSleepers() || sleptSinceLastNap;
        sleptSinceLastNap = false;
        if (mayHaveSleepers) {
            napIsLong = false;
        }
        long longest = mayHaveSleepers ? NANOS : MAX_NAP_NANOS;
        lastNapNanos = left <= 0 ? left : Math.clamp(2 * lastNapNanos, left, Math.max(left, longest));
        return lastNapNanos;
    }
}
