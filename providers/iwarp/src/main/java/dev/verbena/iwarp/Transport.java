package dev.verbena.iwarp;

/** What a queue pair is attached to: a connection that is being made, or one that is up. */
interface Transport {
    /** More sends are published. */
    void transmit();

    /** Ends it, without telling the queue pair. */
    void stop(boolean orderly);
}
