package dev.verbena.roce.rc;

/**
 * Computes the retransmission timeout (RTO) from measured round trips (RFC 6298). The local ACK timeout is far too long to
 * wait at each loss, and decides only when the peer is given up.
 */
final class RttEstimator {
    private static final long INITIAL_RTO_NANOS = 100_000_000;

    /** A peer that is not polled answers within 8 ms. */
    private static final long MIN_RTO_NANOS = 10_000_000;

    private static final long MIN_RTO_AFTER_LOSS_NANOS = 1_000_000;
    private static final long NOT_TIMING = Long.MAX_VALUE;
    private static final int MAX_DOUBLINGS = 16;
    private static final int SAMPLES_TO_FORGET_LOSS = 256;

    private final RetryConfig retryConfig;
    private long srtt = -1;
    private long rttVar;
    private long minRto = MIN_RTO_NANOS;
    private int samplesSinceLoss;
    private int doublings;
    private boolean timedOut;
    private long timedPsn = NOT_TIMING;
    private long timedSince;

    RttEstimator(RetryConfig retryConfig) {
        this.retryConfig = retryConfig;
    }

    long rtoNanos() {
        long longest = retryConfig.ackTimeoutNanos();
        if (retryConfig.retryCount() == 0) {
            return longest;
        }
        long measured = srtt < 0 ? INITIAL_RTO_NANOS : Math.max(minRto, srtt + 4 * rttVar);
        long backedOff = Math.min(measured << doublings, longest / 4);
        // After one timeout the window is so small that trying often costs little, and a lossy path needs many tries.
        return timedOut ? backedOff : Math.min(longest, Math.max(measured, backedOff));
    }

    /** Notes a packet that is sent for the first time, and will be answered. */
    void onSent(long psn, long now) {
        if (timedPsn == NOT_TIMING) {
            timedPsn = psn;
            timedSince = now;
        }
    }

    void onAcknowledged(long upTo, long now) {
        timedOut = false;
        if (upTo > timedPsn) {
            long sample = Math.min(now - timedSince, retryConfig.ackTimeoutNanos());
            rttVar = srtt < 0 ? sample / 2 : (3 * rttVar + Math.abs(srtt - sample)) / 4;
            srtt = srtt < 0 ? sample : (7 * srtt + sample) / 8;
            timedPsn = NOT_TIMING;
            doublings = 0;
            minRto = ++samplesSinceLoss == SAMPLES_TO_FORGET_LOSS ? MIN_RTO_NANOS : minRto;
        }
    }

    /** The peer has reported a sequence error, so timeouts on this path are likely to be real losses. */
    void onLoss() {
        minRto = MIN_RTO_AFTER_LOSS_NANOS;
        samplesSinceLoss = 0;
        doublings = 0;
        timedPsn = NOT_TIMING;
    }

    void onTimeout() {
        timedOut = true;
        doublings = Math.min(doublings + 1, MAX_DOUBLINGS);
        // The ACK may now be for either copy of the packet. Such a sample is used only if there is no estimate yet.
        if (srtt >= 0) {
            timedPsn = NOT_TIMING;
        }
    }

    void onRnrNak() {
        timedPsn = NOT_TIMING;
    }
}
