package dev.verbena.testkit.sim;

import java.util.concurrent.Semaphore;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/** A thread that runs only while the driving thread waits for it in {@link #takeTurn}. The semaphores order all state. */
final class SimulatedThread extends Thread {
    private final Runnable task;
    private final Semaphore resumed = new Semaphore(0);
    private final Semaphore paused = new Semaphore(0);
    private BooleanSupplier condition = () -> true;
    private long deadlineNanos;
    private boolean permit;
    private boolean ended;
    private @Nullable Throwable failure;

    SimulatedThread(String name, Runnable task) {
        super(name);
        this.task = task;
        setDaemon(true);
    }

    @Override
    public void run() {
        resumed.acquireUninterruptibly();
        try {
            task.run();
        } catch (RuntimeException | Error e) {
            failure = e;
        } finally {
            ended = true;
            paused.release();
        }
    }

    /** Lets this thread run until it pauses or ends. For the driving thread. */
    @SuppressWarnings("ThreadPriorityCheck") // A join would be cut short by an interrupt.
    void takeTurn() {
        resumed.release();
        paused.acquireUninterruptibly();
        // The guard asks whether a queue's owner is alive, and must get the same answer in every run.
        while (ended && isAlive()) {
            Thread.yield();
        }
    }

    /** Gives way until a condition holds or a deadline passes. For this thread. */
    void pauseUntil(BooleanSupplier wanted, long deadline) {
        condition = wanted;
        deadlineNanos = deadline;
        paused.release();
        resumed.acquireUninterruptibly();
    }

    /** Gives way as {@link java.util.concurrent.locks.LockSupport#parkNanos} does. For this thread. */
    void park(long deadline) {
        permit |= isInterrupted();
        pauseUntil(() -> permit, deadline);
        permit = false;
    }

    void unpark() {
        permit = true;
    }

    @Override
    public void interrupt() {
        // The status cannot be relied on, because the semaphore clears it for as long as it blocks.
        if (!equals(currentThread())) {
            unpark();
        }
        super.interrupt();
    }

    /** Returns 0 if this can run, and else how long until it can for certain. */
    long nanosToWait(long now) {
        return condition.getAsBoolean() ? 0 : Math.max(0, deadlineNanos - now);
    }

    boolean hasEnded() {
        return ended;
    }

    @Nullable
    Throwable failure() {
        return failure;
    }
}
