package dev.verbena.soft;

import java.time.Duration;

/** An action that runs once, in a turn at or after its deadline. It can be set again without allocating. */
public final class Timer {
    final Runnable action;
    long dueNanos;

    /** Its place in the heap, or -1. */
    int index = -1;

    private final Engine engine;

    Timer(Engine engine, Runnable action) {
        this.engine = engine;
        this.action = action;
    }

    /** Sets the deadline, in place of any earlier setting. */
    public void start(Duration delay) {
        cancel();
        dueNanos = engine.now() + delay.toNanos();
        engine.schedule(this);
    }

    public void cancel() {
        if (isRunning()) {
            engine.cancel(this);
        }
    }

    public boolean isRunning() {
        return index >= 0;
    }
}
