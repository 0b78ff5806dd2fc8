package dev.verbena.testkit.sim;

import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** A thread that runs only while the driving thread waits for it in {@link #awaitPause}. The semaphores order all state. */
final class SimulatedThread extends Thread {
    /** Counts the threads of one simulation as they start. */
    final long number;

    // For the driving thread to read between turns.
    @Nullable
    BooleanSupplier condition;

    long deadlineNanos;
    boolean ended;

    @Nullable
    Throwable failure;

    private final Runnable task;
    private final Consumer<SimulatedThread> onUnpark;
    private final Semaphore resumed = new Semaphore(0);
    private final Semaphore paused = new Semaphore(0);
    private boolean parked;
    private volatile boolean permit;

    SimulatedThread(String name, long number, Runnable task, Consumer<SimulatedThread> onUnpark) {
        super(name);
        this.number = number;
        this.task = task;
        this.onUnpark = onUnpark;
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
    void beginTurn() {
        resumed.release();
    }

    /** Waits in real time for the turn to end, and returns whether it has. For the driving thread, whose interrupt it keeps. */
    @SuppressWarnings("ThreadPriorityCheck") // A join would be cut short by an interrupt.
    boolean awaitPause(long nanos) {
        try {
            if (!paused.tryAcquire(nanos, TimeUnit.NANOSECONDS)) {
                return false;
            }
        } catch (InterruptedException e) {
            boolean hasPaused = awaitPause(nanos);
            Thread.currentThread().interrupt();
            return hasPaused;
        }
        // The guard asks whether a queue's owner is alive, and must get the same answer in every run.
        while (ended && isAlive()) {
            Thread.yield();
        }
        return true;
    }

    /** Yields to the driver until a deadline passes or a condition, if there is one, holds. Called on this thread only. */
    void pauseUntil(@Nullable BooleanSupplier wanted, long deadline) {
        condition = wanted;
        deadlineNanos = deadline;
        paused.release();
        resumed.acquireUninterruptibly();
    }

    /** Yields to the driver, as {@link java.util.concurrent.locks.LockSupport#parkNanos} would block. Called on this thread only. */
    void park(long deadline) {
        if (isInterrupted()) {
            permit = true;
        }
        parked = true;
        pauseUntil(null, deadline);
        parked = false;
        permit = false;
    }

    /** Any thread. */
    void unpark() {
        if (!permit) {
            permit = true;
            onUnpark.accept(this);
        }
    }

    @Override
    public void interrupt() {
        // The status cannot be relied on, because the semaphore clears it for as long as it blocks.
        if (!equals(currentThread())) {
            unpark();
        }
        super.interrupt();
    }

    /** Returns whether it is in {@link #park}, and may leave. */
    boolean isUnparked() {
        return parked && permit;
    }
}
