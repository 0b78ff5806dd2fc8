package dev.verbena.sdp.shm;

/** The flags of the word with which one end of a {@link RingStream} says how it ends. They also say what a hang-up means, since a process that is killed can say nothing more. */
final class RingStatus {
    /** The stream ends in order behind what was written. */
    static final long ENDED = 1;

    /** This end reads no more. Without {@link #ENDED}, its stream ends in a reset. */
    static final long CLOSED = 2;

    /** It has closed with unread data, or with a linger of 0, so the peer's next write fails. */
    static final long RESET = 4;

    /** The process is ending in order, and had read all when it began to. */
    static final long EXITING = 8;

    /** A program has the socket, and its linger is not 0. As on TCP, its death then ends the stream in order, unless it leaves data unread. */
    static final long ENDS_AT_DEATH = 16;

    private RingStatus() {}

    static boolean endsInput(long status) {
        return (status & (ENDED | CLOSED)) != 0;
    }

    /** Returns whether the stream of an end that has closed or hung up ends in order. */
    static boolean isOrderly(long status, boolean hasReadAll) {
        boolean hasDied = (status & (ENDS_AT_DEATH | CLOSED)) == ENDS_AT_DEATH;
        return (status & ENDED) != 0 || (hasDied && (hasReadAll || (status & EXITING) != 0));
    }
}
