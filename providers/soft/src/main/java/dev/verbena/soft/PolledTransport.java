package dev.verbena.soft;

/**
 * A carrier of data that has no socket to announce it, such as a ring in shared memory. Its {@link SoftWorker} looks at it in every poll
 * iteration, and calls both methods under its lock.
 */
public interface PolledTransport {
    /** Handles a bounded amount of what has arrived, without blocking. Returns how many things happened. */
    int progress();

    /**
     * Prepares for the worker to sleep. From now on, whatever arrives must wake it: through one of its sockets, or by {@link
     * SoftWorker#wakeUp}.
     *
     * @return false if something has arrived already, so that the worker must not sleep
     */
    boolean arm();
}
