package dev.verbena.roce;

/**
 * How a requester sends, and when it gives up.
 *
 * @param ackTimeoutCode see {@link TimeCodes#timeoutNanos}
 * @param notReadyRetries of which {@link #FOR_EVER} is the highest
 */
record Patience(int ackTimeoutCode, int retries, int notReadyRetries) {
    static final int FOR_EVER = 7;

    long ackTimeoutNanos() {
        return TimeCodes.timeoutNanos(ackTimeoutCode);
    }

    /** Returns how long the peer may fail to acknowledge anything. */
    long silenceNanos() {
        return ackTimeoutNanos() * (retries + 1);
    }
}
