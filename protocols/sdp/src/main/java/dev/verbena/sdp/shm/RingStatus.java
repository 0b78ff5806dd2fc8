package dev.verbena.sdp.shm;

/** The flags of the word with which one end of a {@link RingStream} says how it ends. A hang-up without any of them is a reset. */
final class RingStatus {
    /** The stream ends in order behind what was written. */
    static final long ENDED = 1;

    /** This end reads no more. Without {@link #ENDED}, its stream ends in a reset. */
    static final long CLOSED = 2;

    /** It has closed with unread data, or with a linger of 0, so the peer's next write fails. */
    static final long RESET = 4;

    /** The process is ending in order, so its hang-up will stand for {@link #ENDED}. */
    static final long EXITING = 8;

    private RingStatus() {}

    static boolean endsInput(long status) {
        return (status & (ENDED | CLOSED)) != 0;
    }

    static boolean isOrderly(long status) {
        return (status & ENDED) != 0 || (status & (EXITING | CLOSED)) == EXITING;
    }
}
