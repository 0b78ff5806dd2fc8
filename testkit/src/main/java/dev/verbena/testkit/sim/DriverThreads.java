package dev.verbena.testkit.sim;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;

/**
 * Tracks the driver: the one thread, not started by the simulation, that advances it. That is its creator at first. Another thread
 * takes over once the driver is idle, as when JUnit runs a test on a thread of its own. Two at once would be scheduled by the system
 * and not by the seed, so that is refused. Thread-safe.
 */
final class DriverThreads {
    private static final long PAUSE_NANOS = 1_000_000;

    /** A driver that runs this long without using the simulation has gone on to other things. */
    private static final int MAX_PAUSES = 500;

    /** Those that have driven and are alive, the present one last. */
    private final List<Thread> threads = new ArrayList<>(List.of(Thread.currentThread()));

    private @Nullable Thread claimant;
    private int depth;
    private long crossings;

    /** Returns null if the caller now drives, and must {@link #leave}. Otherwise returns the thread that it clashes with. */
    @Nullable
    Thread enter() {
        Thread self = Thread.currentThread();
        long seen;
        synchronized (this) {
            if (claimant != null && depth == 0) {
                Thread other = claimant;
                claimant = null;
                return other;
            }
            if (self.equals(threads.getLast())) {
                depth++;
                crossings++;
                return null;
            }
            // One that was interrupted, as by a timeout, is on its way out.
            if (depth > 0 && !threads.getLast().isInterrupted()) {
                return threads.getLast();
            }
            claimant = self;
            seen = crossings + depth;
        }
        return takeOver(self, seen);
    }

    private @Nullable Thread takeOver(Thread self, long crossingsOnceLeft) {
        boolean interrupted = Thread.interrupted();
        try {
            for (int pauses = 0; ; pauses++, LockSupport.parkNanos(PAUSE_NANOS)) {
                synchronized (this) {
                    Thread driver = threads.getLast();
                    boolean late = pauses >= MAX_PAUSES;
                    if (!self.equals(claimant) || crossings > crossingsOnceLeft || (late && depth > 0)) {
                        claimant = self.equals(claimant) ? null : claimant;
                        return driver;
                    }
                    if (depth == 0 && (late || isAtRest(driver))) {
                        threads.removeIf(thread -> thread.equals(self) || !thread.isAlive());
                        threads.add(self);
                        claimant = null;
                        depth++;
                        crossings++;
                        return null;
                    }
                }
            }
        } finally {
            if (interrupted) {
                self.interrupt();
            }
        }
    }

    private static boolean isAtRest(Thread thread) {
        return switch (thread.getState()) {
            case TERMINATED, WAITING -> true;
            case TIMED_WAITING -> !RealThreads.isAsleep(thread.getStackTrace());
            case NEW, RUNNABLE, BLOCKED -> false;
        };
    }

    synchronized void leave() {
        depth--;
        crossings++;
    }

    synchronized boolean isEntered() {
        return depth > 0;
    }

    synchronized boolean isDriver() {
        return Thread.currentThread().equals(threads.getLast());
    }

    /** Returns how often a driver has entered or left. */
    synchronized long crossings() {
        return crossings;
    }

    /** Returns the thread that the simulation waits for: the last driver that has neither ended nor gone idle in a pool. */
    synchronized @Nullable Thread expected() {
        if (threads.size() == 1) {
            return threads.getFirst().isAlive() ? threads.getFirst() : null;
        }
        return threads.reversed().stream()
                .filter(thread -> Arrays.stream(thread.getStackTrace()).anyMatch(BlockedThreadDetector::isApplication))
                .findFirst()
                .orElse(null);
    }
}
