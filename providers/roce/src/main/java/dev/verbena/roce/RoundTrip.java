package dev.verbena.roce;

/**
 * When to send again, from measured round trips (RFC 6298). The ACK timeout is far too long to wait at each loss, and decides
 * only when the peer is given up.
 */
final class RoundTrip {
    private static final long FIRST_NANOS = 100_000_000;

    /** A peer that is not polled answers within 8 ms. */
    private static final long LEAST_NANOS = 10_000_000;

    private static final long LEAST_AFTER_LOSS_NANOS = 1_000_000;
    private static final long NOT_TIMING = Long.MAX_VALUE;
    private static final int MAX_DOUBLINGS = 16;
    private static final int SAMPLES_TO_FORGET_LOSS = 256;

    private final Patience patience;
    private long smoothed = -1;
    private long variation;
    private long least = LEAST_NANOS;
    private int samplesSinceLoss;
    private int doublings;
    private boolean timedOut;
    private long timedPsn = NOT_TIMING;
    private long timedSince;

    RoundTrip(Patience patience) {
        this.patience = patience;
    }

    long timeoutNanos() {
        long longest = patience.ackTimeoutNanos();
        if (patience.retries() == 0) {
            return longest;
        }
        long measured = smoothed < 0 ? FIRST_NANOS : Math.max(least, smoothed + 4 * variation);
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
            long sample = Math.min(now - timedSince, patience.ackTimeoutNanos());
            variation = smoothed < 0 ? sample / 2 : (3 * variation + Math.abs(smoothed - sample)) / 4;
            smoothed = smoothed < 0 ? sample : (7 * smoothed + sample) / 8;
            timedPsn = NOT_TIMING;
            doublings = 0;
            least = ++samplesSinceLoss == SAMPLES_TO_FORGET_LOSS ? LEAST_NANOS : least;
        }
    }

    /** The peer has reported a gap, so timeouts on this path are likely to be real. */
    void onLoss() {
        least = LEAST_AFTER_LOSS_NANOS;
        samplesSinceLoss = 0;
        doublings = 0;
        timedPsn = NOT_TIMING;
    }

    void onTimeout() {
        timedOut = true;
        doublings = Math.min(doublings + 1, MAX_DOUBLINGS);
        // The answer may now be to either copy. Only as a first estimate is that better than none.
        if (smoothed >= 0) {
            timedPsn = NOT_TIMING;
        }
    }

    void onNotReady() {
        timedPsn = NOT_TIMING;
    }
}
