package dev.verbena.common;

import java.io.InterruptedIOException;
import java.time.Duration;
import java.util.concurrent.ExecutorService;

/** Starting and ending the protocols' threads. */
public final class Threads {
    private static final Duration END_PATIENCE = Duration.ofSeconds(10);

    private Threads() {}

    public static Thread start(String name, Runnable task) {
        return Thread.ofPlatform().name(name).daemon().start(task);
    }

    /** Waits up to 10 s for a thread that was told to end, even if this one is interrupted. */
    public static boolean awaitEnd(Thread thread) {
        return thread.equals(Thread.currentThread())
                || Timeouts.awaitUninterruptibly(
                        END_PATIENCE, (time, unit) -> thread.join(Duration.ofNanos(unit.toNanos(time))));
    }

    /** Lets the tasks finish, and waits as {@link #awaitEnd(Thread)} does. */
    public static boolean awaitEnd(ExecutorService threads) {
        threads.shutdown();
        return Timeouts.awaitUninterruptibly(END_PATIENCE, threads::awaitTermination);
    }

    /** Restores the interrupt status, and returns what to throw. */
    public static InterruptedIOException interrupted() {
        Thread.currentThread().interrupt();
        return new InterruptedIOException("interrupted");
    }
}
