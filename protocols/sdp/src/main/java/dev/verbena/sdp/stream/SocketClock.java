package dev.verbena.sdp.stream;

import dev.verbena.Device;
import dev.verbena.Task;
import dev.verbena.Verbena;
import dev.verbena.Worker;
import java.time.Duration;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.LongSupplier;

/**
 * The clock of the timeouts that a program sets. As in the JDK they count time for which the process is stopped, which the device's clock
 * and its waits leave out. Thread-safe.
 */
final class SocketClock {
    /** A stop that the device's clock leaves out still moves it by this much, so the check runs as soon as the process does. */
    private static final Duration CHECK_PERIOD = Duration.ofMillis(500);

    private static final long SHORTEST_STOP_NANOS = 50_000_000;

    final Device device;

    /** {@link #stoppedNanos} at the last check. A wait that sees this change looks at its deadline. */
    volatile long stops;

    private final LongSupplier measure;
    private final Runnable afterStop;
    private final Task check;
    private final AtomicLong stoppedNanos = new AtomicLong();
    private volatile boolean closed;

    /** {@code afterStop} wakes the waiting threads. */
    SocketClock(Worker worker, LongSupplier measure, Runnable afterStop) {
        this.measure = measure;
        device = worker.device();
        this.afterStop = afterStop;
        check = worker.newTask(this::check);
        check.scheduleAfter(CHECK_PERIOD);
    }

    /** Returns the time for which this process has been stopped, or a little less. */
    static long measureStops() {
        return System.nanoTime() - Verbena.nanoTime();
    }

    long nanoTime() {
        return stoppedNanos() + device.nanoTime();
    }

    private long stoppedNanos() {
        long measured = measure.getAsLong();
        long known = stoppedNanos.get();
        return measured - known < SHORTEST_STOP_NANOS ? known : stoppedNanos.accumulateAndGet(measured, Math::max);
    }

    private void check() {
        long stopped = stoppedNanos();
        if (stopped != stops) {
            stops = stopped;
            afterStop.run();
        }
        if (!closed) {
            check.scheduleAfter(CHECK_PERIOD);
        }
    }

    void close() {
        closed = true;
    }
}
