package dev.verbena.spi;

/**
 * A ring of requests that the core writes and a provider reads in place, as an adapter reads a work queue. Requests
 * are numbered from 0 in the order of posting.
 */
public interface WorkQueue {
    int depth();

    int maxSegments();

    /**
     * Returns how many requests have been flushed so far. Reading it makes those requests visible.
     *
     * <p>The core raises it by a release store, so a doorbell that takes no lock needs a fence before it looks at what another thread has done.
     */
    long published();

    /** Returns a published request that the provider has not yet completed, nor any request after it. */
    WorkRequest at(long sequence);

    /** Returns the request with this {@link WorkRequest#slot}. */
    WorkRequest inSlot(int slot);
}
