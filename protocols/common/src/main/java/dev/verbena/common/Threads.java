package dev.verbena.common;

import java.io.InterruptedIOException;
import java.time.Duration;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.TimeUnit;

/** Starting and ending the protocols' threads. */
public final class Threads {
    private static final Duration END_PATIENCE = Duration.ofSeconds(10);

    private Threads() {}

    public static Thread start(String name, Runnable task) {
        return Thread.ofPlatform().name(name).daemon().start(task);
    }

    /** Waits up to 10 s for a thread that was told to end, even if this one is interrupted. */
    public static boolean awaitEnd(Thread thread) {
        return thread.equals(Thread.currentThread()) || despiteInterrupts(thread::join);
    }

    /** Lets the tasks finish, and waits as {@link #awaitEnd(Thread)} does. */
    public static boolean awaitEnd(ExecutorService threads) {
        threads.shutdown();
        return despiteInterrupts(left -> threads.awaitTermination(left.toNanos(), TimeUnit.NANOSECONDS));
    }

    private static boolean despiteInterrupts(Wait wait) {
        long deadline = System.nanoTime() + END_PATIENCE.toNanos();
        boolean interrupted = false;
        try {
            while (true) {
                try {
                    return wait.upTo(Duration.ofNanos(deadline - System.nanoTime()));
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

    /** Restores the interrupt status, and returns what to throw. */
    public static InterruptedIOException interrupted() {
        Thread.currentThread().interrupt();
        return new InterruptedIOException("interrupted");
    }

    private interface Wait {
        boolean upTo(Duration limit) throws InterruptedException;
    }
}
