package dev.verbena.soft;

/**
 * A carrier of data that has no socket to announce it, such as a ring in shared memory. Once it is {@linkplain SoftWorker#activate activated},
 * its worker looks at it in every poll iteration, until it has been quiet for a while. The worker then arms it and forgets it, so that idle
 * ones cost nothing. All calls are under the worker's lock.
 */
public abstract class PolledTransport {
    // Kept by PolledTransports. The index is -1 while this is not polled.
    int index = -1;
    boolean wasUsed;

    protected PolledTransport() {}

    /** Handles a bounded amount of what has arrived, without blocking. Returns how many things happened. */
    protected abstract int progress();

    /**
     * Prepares for not being polled. From now on, whatever arrives must activate it again, as from the handler of a socket.
     *
     * @return false if something has arrived already, so that polling must go on
     */
    protected abstract boolean arm();

    /** Undoes {@link #arm}, since polling goes on. */
    protected abstract void disarm();
}
