package dev.verbena.common;

import dev.verbena.Verbena;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.function.LongSupplier;

/**
 * Timed waits on {@link Verbena#nanoTime}. The JDK's own count the time for which this process was stopped, and so blame a peer for it.
 */
public final class Timeouts {
    /**
     * How long a connected peer may owe something and stay silent. It outlasts a cut link of 60 s, after which TCP may need as long again to retransmit.
     */
    public static final Duration SILENCE_LIMIT = Duration.ofSeconds(150);

    private Timeouts() {}

    /** Repeats a timed wait of the JDK's until it succeeds, or the limit has passed. Returns whether it succeeded. */
    public static boolean await(Duration limit, TimedWait wait) throws InterruptedException {
        return await(limit, wait, Verbena::nanoTime);
    }

    static boolean await(Duration limit, TimedWait wait, LongSupplier clock) throws InterruptedException {
        long began = clock.getAsLong();
        long nanos = TimeUnit.NANOSECONDS.convert(limit);
        for (long left = nanos; !wait.upTo(left, TimeUnit.NANOSECONDS); ) {
            left = nanos - (clock.getAsLong() - began);
            if (left <= 0) {
                return false;
            }
        }
        return true;
    }

    /** Waits as {@link #await(Duration, TimedWait)} does, even if this thread is interrupted. The interrupt status stays set. */
    public static boolean awaitUninterruptibly(Duration limit, TimedWait wait) {
        long began = Verbena.nanoTime();
        boolean interrupted = false;
        try {
            while (true) {
                try {
                    return await(limit.minusNanos(Verbena.nanoTime() - began), wait);
                } catch (InterruptedException e) {
                    interrupted = true;
                }
            }
        } finally {
            if (interrupted) {
                Thread.currentThread().interrupt();
            }
        }
    }

    /** Returns a wait that succeeds once a future is done, in whichever way. */
    public static TimedWait forEndOf(CompletableFuture<?> future) {
        CountDownLatch done = new CountDownLatch(1);
        var _ = future.whenComplete((_, _) -> done.countDown());
        return done::await;
    }

    /**
     * Runs an action on another thread when a limit has passed, such as closing a socket on which this thread blocks.
     *
     * @return completes with false just before the action runs. Complete it with true to cancel the action
     */
    public static CompletableFuture<Boolean> schedule(Duration limit, Runnable action) {
        CompletableFuture<Boolean> inTime = new CompletableFuture<>();
        TimedWait cancelled = forEndOf(inTime);
        Thread.startVirtualThread(() -> {
            if (!awaitUninterruptibly(limit, cancelled) && inTime.complete(false)) {
                action.run();
            }
        });
        return inTime;
    }

    /** A wait such as {@link CountDownLatch#await(long, TimeUnit)}, which returns false if its time ran out. */
    public interface TimedWait {
        boolean upTo(long time, TimeUnit unit) throws InterruptedException;
    }
}
