package dev.verbena.sdp.stream;

import dev.verbena.Worker;
import java.io.InterruptedIOException;
import java.nio.channels.SelectableChannel;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/**
 * What a selector can watch. Thread-safe.
 *
 * <p>Most kinds run their watchers whenever they become ready. One with a {@link #doorbell} becomes ready silently, as its peer writes to shared memory. It
 * must be polled, until a {@link #requestDoorbell} is followed by a last look.
 */
public abstract class Selectable {
    /** The worker whose progress makes this ready, if any. */
    public final @Nullable Worker worker;

    /** The callbacks for whenever readiness may have changed. They run on any thread, even under a lock, and must not block. */
    public final List<Runnable> watchers;

    protected Selectable(@Nullable Worker worker, List<Runnable> watchers) {
        this.worker = worker;
        this.watchers = watchers;
    }

    /** Returns the operations of a {@code SelectionKey} that would not block. A watcher that has run may not run again until this is asked. */
    public abstract int readyOperations();

    /** The same, but it may leave out operations that are of no interest. */
    public int readyOperations(int interest) {
        return readyOperations();
    }

    /** Hands the doorbell to a selector, which calls {@link #onDoorbell} whenever it is readable. */
    public @Nullable SelectableChannel doorbell() {
        return null;
    }

    /** Asks for one doorbell, once any of some operations may have become ready. */
    public void requestDoorbell(int operations) {}

    /** Takes the doorbells that have come, and runs the watchers. Returns false once no more can come. */
    public boolean onDoorbell() {
        return false;
    }

    protected final void runWatchers() {
        watchers.forEach(Runnable::run);
    }

    /** Sleeps until a condition holds, which is tested whenever the watchers run. Returns false if the time runs out first. */
    protected final boolean awaitWatchers(BooleanSupplier condition, WaitMode wait) throws InterruptedIOException {
        if (!wait.blocks()) {
            return condition.getAsBoolean();
        }
        Thread self = Thread.currentThread();
        Runnable watcher = () -> LockSupport.unpark(self);
        long deadline = System.nanoTime() + TimeUnit.MILLISECONDS.toNanos(wait.millis());
        boolean interrupted = false;
        watchers.add(watcher);
        try {
            while (!condition.getAsBoolean()) {
                interrupted |= Thread.interrupted();
                if (interrupted && wait.interruptible()) {
                    throw new InterruptedIOException("interrupted");
                }
                if (wait.millis() == 0) {
                    LockSupport.park(this);
                } else if (deadline - System.nanoTime() > 0) {
                    LockSupport.parkNanos(this, deadline - System.nanoTime());
                } else {
                    return false;
                }
            }
            return true;
        } finally {
            watchers.remove(watcher);
            if (interrupted) {
                self.interrupt();
            }
        }
    }
}
