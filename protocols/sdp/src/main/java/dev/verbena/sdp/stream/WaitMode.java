package dev.verbena.sdp.stream;

import dev.verbena.RdmaException;
import java.io.InterruptedIOException;
import java.util.concurrent.TimeUnit;
import java.util.function.BooleanSupplier;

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

    /** Waits until a condition holds. Returns false if the time runs out first. */
    boolean until(SocketClock clock, BooleanSupplier done, Sleep sleep) throws InterruptedIOException {
        long deadline = millis == 0 ? 0 : clock.nanoTime() + TimeUnit.MILLISECONDS.toNanos(millis);
        boolean interrupted = false;
        try {
            while (!done.getAsBoolean()) {
                long stops = clock.stops;
                long left = !blocks ? 0 : millis == 0 ? FOREVER : deadline - clock.nanoTime();
                if (left <= 0) {
                    return false;
                }
                interrupted |= Thread.interrupted();
                if (interrupted && interruptible) {
                    throw new InterruptedIOException("interrupted");
                }
                try {
                    sleep.until(() -> done.getAsBoolean() || clock.stops != stops, clock.device.nanoTime() + left);
                } catch (InterruptedException | RdmaException interruptedOrClosed) {
                    // The condition holds once anything is closed.
                    interrupted |= interruptedOrClosed instanceof InterruptedException;
                }
            }
            return true;
        } finally {
            if (interrupted) {
                Thread.currentThread().interrupt();
            }
        }
    }

    /** A wait with a deadline on the device's clock. */
    interface Sleep {
        boolean until(BooleanSupplier condition, long deadlineNanos) throws InterruptedException, RdmaException;
    }
}
