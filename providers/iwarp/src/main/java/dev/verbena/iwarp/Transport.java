package dev.verbena.iwarp;

/** What a queue pair is attached to: a connection that is being made, or one that is up. */
interface Transport {
    /** Called when more work requests are published on the send queue. */
    void transmit();

    /** Ends the connection or the attempt, without notifying the queue pair. */
    void stop(boolean orderly);
}
