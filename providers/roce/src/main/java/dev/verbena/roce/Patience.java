package dev.verbena.roce;

import java.time.Duration;

/**
 * How a requester sends, and when it gives up.
 *
 * @param ackTimeoutCode see {@link TimeCodes#timeoutNanos}
 * @param notReadyRetries of which {@link #FOR_EVER} is the highest
 * @param outlastsPauses whether nobody has chosen the retry count, so that a silent peer gets {@link #PAUSE_LIMIT} at least
 */
record Patience(int ackTimeoutCode, int retries, int notReadyRetries, boolean outlastsPauses) {
    /** Outlasts a pause or a cut link of 60 s, and the time to find a neighbour afterwards. */
    static final Duration PAUSE_LIMIT = Duration.ofSeconds(65);

    static final int MOST_RETRIES = 7;
    static final int FOR_EVER = 7;

    long ackTimeoutNanos() {
        return TimeCodes.timeoutNanos(ackTimeoutCode);
    }

    /** Returns how long the peer may fail to acknowledge anything. */
    long silenceNanos() {
        return Math.max(ackTimeoutNanos() * (retries + 1), outlastsPauses ? PAUSE_LIMIT.toNanos() : 0);
    }
}
