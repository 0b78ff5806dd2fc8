package dev.verbena.sdp.stream;

import java.io.IOException;
import java.io.InterruptedIOException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.Condition;
import java.util.function.LongConsumer;

/**
 * How a call waits.
 *
 * @param millis 0 for no limit. As in the JDK, it counts time for which the process is stopped
 * @param interruptible otherwise an interrupt is kept for later, as by a platform thread on a socket
 */
public record Wait(boolean blocks, int millis, boolean interruptible) {
    public static final Wait NEVER = new Wait(false, 0, true);
    public static final Wait ON_A_CHANNEL = new Wait(true, 0, true);
    static final Wait UNINTERRUPTIBLY = new Wait(true, 0, false);

    private static final long FOREVER = Long.MAX_VALUE / 2;

    public static Wait onASocket(int millis) {
        return new Wait(true, millis, Thread.currentThread().isVirtual());
    }

    /**
     * Takes turns until something holds. Returns false if the time runs out first.
     *
     * @param sleep waits for news, for up to so many nanoseconds
     */
    boolean until(Check done, LongConsumer sleep) throws IOException {
        long deadline =
                System.nanoTime() + (!blocks ? 0 : millis == 0 ? FOREVER : TimeUnit.MILLISECONDS.toNanos(millis));
        boolean interrupted = false;
        try {
            while (!done.holds()) {
                long left = deadline - System.nanoTime();
                if (left <= 0) {
                    return false;
                }
                interrupted |= Thread.interrupted();
                if (interrupted && interruptible) {
                    throw new InterruptedIOException("interrupted");
                }
                sleep.accept(left);
            }
            return true;
        } finally {
            if (interrupted) {
                Thread.currentThread().interrupt();
            }
        }
    }

    /** Waits on a condition, and leaves an interrupt for {@link #until} to find. */
    @SuppressWarnings("WaitNotInLoop") // That is the loop.
    static void on(Condition condition, long nanos) {
        try {
            condition.awaitNanos(nanos);
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        }
    }

    interface Check {
        boolean holds() throws IOException;
    }
}
