package dev.verbena.common;

import dev.verbena.BufferPool;
import dev.verbena.PooledBuffer;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.Worker;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.nio.channels.ClosedChannelException;
import java.time.Duration;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Future;
import java.util.concurrent.RejectedExecutionException;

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

    /**
     * Runs an action as a worker's task, and waits as {@link #awaitEnd(Thread)} does. If the device is closing, which closes its objects
     * anyway, the action does not run.
     *
     * @return whether it has run
     */
    public static boolean runOn(Worker worker, Runnable action) {
        if (worker.isCurrentThread()) {
            action.run();
            return true;
        }
        CountDownLatch done = new CountDownLatch(1);
        try {
            worker.execute(() -> {
                try {
                    action.run();
                } finally {
                    done.countDown();
                }
            });
        } catch (RejectedExecutionException closing) {
            return false;
        }
        return Timeouts.awaitUninterruptibly(END_PATIENCE, done::await);
    }

    /** Waits for a result, and throws its failure as it is. */
    public static <T> T await(Future<T> result) throws IOException {
        try {
            return result.get();
        } catch (InterruptedException e) {
            throw interrupted();
        } catch (ExecutionException e) {
            switch (e.getCause()) {
                case IOException known -> throw known;
                case RuntimeException bug -> throw bug;
                case Error error -> throw error;
                case null, default -> throw new IOException(e);
            }
        }
    }

    /** Waits for a buffer, and fails as a channel would. Those who hold one do so under a deadline, which bounds the wait. */
    public static PooledBuffer take(BufferPool pool) throws IOException {
        try {
            return pool.take();
        } catch (RdmaException e) {
            throw e.reason() == Reason.INTERRUPTED ? interrupted() : new ClosedChannelException();
        }
    }

    public static void sleep(Duration pause) throws InterruptedIOException {
        try {
            Thread.sleep(pause);
        } catch (InterruptedException e) {
            throw interrupted();
        }
    }

    /** Restores the interrupt status, and returns what to throw. */
    public static InterruptedIOException interrupted() {
        Thread.currentThread().interrupt();
        return new InterruptedIOException("interrupted");
    }
}
