package dev.verbena;

/** Where a queue pair is in its life. The connection manager, or {@link QueuePair#modify}, moves it along. */
public enum QueuePairState {
    /** Takes no work. */
    RESET,
    /** Takes receives. A new queue pair starts here. */
    INIT,
    READY_TO_RECEIVE,
    READY_TO_SEND,
    /** Has ended. All work, old and new, completes as {@link Status#FLUSHED}. */
    ERROR
}
