package dev.verbena.spi;

/** The clock and the threads behind every wait in the core, so that a simulation can replace both. */
public interface Scheduler {
    /** Real threads, and real time less that for which the process was stopped. */
    Scheduler SYSTEM = new SystemScheduler();

    long nanoTime();

    /** Returns how long a thread may poll without letting others run. With 0, a wait parks as soon as it finds no work. */
    long spinNanos();

    /** Lets other threads run. A virtual thread gives up its carrier, and a platform thread its core. */
    void yieldCore();

    /** Sleeps until {@link #unpark}, an interrupt, or {@code deadlineNanos}. May return early. */
    void park(long deadlineNanos);

    void unpark(Thread thread);

    /** Runs a task that may block on a thread of its own. */
    Thread start(String name, Runnable task);

    /** The same for a task that may keep a core busy, and so must not hold a carrier of the virtual threads. */
    Thread startPlatform(String name, Runnable task);

    /** Returns whether a {@link #park} of this thread costs much more with a deadline than with one that is a century away. */
    boolean isTimedParkCostly();
}
