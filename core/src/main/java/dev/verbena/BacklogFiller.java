package dev.verbena;

import java.time.Duration;
import java.util.concurrent.atomic.AtomicBoolean;
import org.jspecify.annotations.Nullable;

/**
 * Fills the {@link ReceiveBacklog} of a connection whose program is not receiving. A sender marks the fragment that spends its last
 * credit as solicited, which starts a short-lived thread here. A program that keeps receiving is left alone, so that its messages
 * are copied only once.
 */
final class BacklogFiller {
    /** How long the program must have taken nothing. */
    private static final Duration DELAY = Duration.ofMillis(10);

    private final Endpoint endpoint;
    private final WaitStrategy waiting;
    private final AtomicBoolean running = new AtomicBoolean();

    // Guarded by the monitor.
    private long takenAtLastLook = -1;

    private @Nullable Thread sleeper;

    BacklogFiller(Endpoint endpoint) {
        this.endpoint = endpoint;
        waiting = endpoint.queuePair.device.waiting;
    }

    /** Any thread may call this, also a provider's. It does not block. */
    void start() {
        if (!running.get() && running.compareAndSet(false, true)) {
            waiting.scheduler.start("verbena-backlog", this::run);
        }
    }

    /** Ends the thread's delay, so that it does not outlive the connection. Called under the monitor. */
    void wakeUp() {
        if (sleeper != null) {
            waiting.scheduler.unpark(sleeper);
        }
    }

    private void run() {
        ConnectionMonitor monitor = endpoint.monitor;
        monitor.enter();
        try {
            monitor.reap();
            if (endpoint.receiver.fragmentsTaken() != takenAtLastLook && !endpoint.hasEnded()) {
                takenAtLastLook = endpoint.receiver.fragmentsTaken();
                sleeper = Thread.currentThread();
                monitor.sleep(waiting.deadlineAfter(DELAY));
            }
            if (endpoint.receiver.fragmentsTaken() == takenAtLastLook) {
                endpoint.receiver.fillBacklog();
            }
        } catch (IllegalStateException deviceIsClosing) {
            // That ends the connection too.
        } finally {
            sleeper = null;
            // Before the exit, which looks again and may start the next run.
            running.set(false);
            monitor.exit();
        }
    }
}
