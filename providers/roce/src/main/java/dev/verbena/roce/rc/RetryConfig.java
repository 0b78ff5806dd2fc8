package dev.verbena.roce.rc;

import dev.verbena.Verbena;
import dev.verbena.roce.wire.TimeCodes;
import java.time.Duration;

/**
 * When a requester retransmits and gives up: the QP attributes {@code timeout}, {@code retry_cnt} and {@code rnr_retry}.
 *
 * @param ackTimeoutCode the local ACK timeout; see {@link TimeCodes#timeoutNanos}
 * @param rnrRetry the RNR retry count, up to {@link #INFINITE_RNR_RETRY}
 * @param toleratesPauses whether nobody has chosen the retry count, so that a silent peer gets {@link #PAUSE_LIMIT} at least
 * @param isEndless whether the peer is never given up, as with verbs' timeout 0
 */
public record RetryConfig(
        int ackTimeoutCode, int retryCount, int rnrRetry, boolean toleratesPauses, boolean isEndless) {
    /** Outlasts a pause or a cut link of 60 s, and the time to find a neighbour afterwards. */
    public static final Duration PAUSE_LIMIT = Duration.ofSeconds(65);

    public static final int MAX_RETRY_COUNT = 7;
    static final int INFINITE_RNR_RETRY = 7;

    /** 537 ms, which an endless requester retransmits by. */
    private static final int ENDLESS_TIMEOUT_CODE = 17;

    public RetryConfig(int ackTimeoutCode, int retryCount, int rnrRetry, boolean toleratesPauses) {
        this(ackTimeoutCode, retryCount, rnrRetry, toleratesPauses, false);
    }

    /** For a QP that is connected by hand. */
    static RetryConfig of(Duration ackTimeout, int retryCount, int rnrRetry) {
        boolean isEndless = ackTimeout.compareTo(Verbena.FOREVER) >= 0;
        int code = isEndless ? ENDLESS_TIMEOUT_CODE : TimeCodes.ofTimeout(ackTimeout);
        return new RetryConfig(code, retryCount, rnrRetry, false, isEndless);
    }

    /** Returns the QP attribute. */
    Duration ackTimeout() {
        return isEndless ? Verbena.FOREVER : Duration.ofNanos(ackTimeoutNanos());
    }

    long ackTimeoutNanos() {
        return TimeCodes.timeoutNanos(ackTimeoutCode);
    }

    /** Returns how long the peer may fail to acknowledge anything. */
    long giveUpNanos() {
        if (isEndless) {
            return Long.MAX_VALUE;
        }
        return Math.max(ackTimeoutNanos() * (retryCount + 1), toleratesPauses ? PAUSE_LIMIT.toNanos() : 0);
    }
}
