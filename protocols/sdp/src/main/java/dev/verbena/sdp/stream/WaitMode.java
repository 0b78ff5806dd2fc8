package dev.verbena.sdp.stream;

import java.io.IOException;
import java.io.InterruptedIOException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.Condition;
import java.util.function.LongConsumer;

/**
 * Whether a call blocks, for how long, and whether an interrupt ends it.
 *
 * @param millis 0 for no limit. As in the JDK, it counts time for which the process is stopped
 * @param interruptible otherwise an interrupt is kept for later, as by a platform thread on a socket
 */
public record WaitMode(boolean blocks, int millis, boolean interruptible) {
    public static final WaitMode NEVER = new WaitMode(false, 0, true);
    public static final WaitMode ON_A_CHANNEL = new WaitMode(true, 0, true);
    static final WaitMode UNINTERRUPTIBLY = new WaitMode(true, 0, false);

    private static final long FOREVER = Long.MAX_VALUE / 2;

    public static WaitMode onASocket(int millis) {
        return new WaitMode(true, millis, Thread.currentThread().isVirtual());
    }

    /**
     * Alternately checks a condition and sleeps, until the condition holds. Returns false if the time runs out first.
     *
     * @param sleep waits for a change, for up to so many nanoseconds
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
