package dev.verbena.roce.rc;

import dev.verbena.roce.wire.TimeCodes;
import java.time.Duration;

/**
 * When a requester retransmits and gives up: the QP attributes {@code timeout}, {@code retry_cnt} and {@code rnr_retry}.
 *
 * @param ackTimeoutCode the local ACK timeout; see {@link TimeCodes#timeoutNanos}
 * @param rnrRetry the RNR retry count, up to {@link #INFINITE_RNR_RETRY}
 * @param toleratesPauses whether nobody has chosen the retry count, so that a silent peer gets {@link #PAUSE_LIMIT} at least
 */
public record RetryConfig(int ackTimeoutCode, int retryCount, int rnrRetry, boolean toleratesPauses) {
    /** Outlasts a pause or a cut link of 60 s, and the time to find a neighbour afterwards. */
    public static final Duration PAUSE_LIMIT = Duration.ofSeconds(65);

    public static final int MAX_RETRY_COUNT = 7;
    static final int INFINITE_RNR_RETRY = 7;

    long ackTimeoutNanos() {
        return TimeCodes.timeoutNanos(ackTimeoutCode);
    }

    /** Returns how long the peer may fail to acknowledge anything. */
    long giveUpNanos() {
        return Math.max(ackTimeoutNanos() * (retryCount + 1), toleratesPauses ? PAUSE_LIMIT.toNanos() : 0);
    }
}
