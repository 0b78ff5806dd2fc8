package dev.verbena.roce.rc;

import dev.verbena.Failure;
import dev.verbena.Reason;
import dev.verbena.soft.Timer;
import java.time.Duration;

/**
 * Detects a peer that has vanished while the connection is idle, which InfiniBand by itself never would. The probe is a
 * zero-length RDMA Write with a PSN that is already acknowledged, so any responder ACKs it as a duplicate and executes
 * nothing.
 */
final class KeepAlive {
    private static final Duration IDLE_TIME = Duration.ofSeconds(12);
    private static final Duration PROBE_INTERVAL = Duration.ofSeconds(1);
    private static final long MAX_PROBES = RetryConfig.PAUSE_LIMIT.dividedBy(PROBE_INTERVAL);

    private final Timer timer;
    private final RcQueuePair queuePair;
    private boolean packetReceived = true;
    private int unanswered;

    KeepAlive(RcQueuePair queuePair) {
        this.queuePair = queuePair;
        timer = queuePair.worker().newTimer(this::onTimer);
    }

    void start() {
        packetReceived = true;
        onTimer();
    }

    void onPacket() {
        packetReceived = true;
    }

    private void onTimer() {
        if (packetReceived) {
            packetReceived = false;
            unanswered = 0;
            timer.start(IDLE_TIME);
        } else if (unanswered++ < MAX_PROBES) {
            timer.start(PROBE_INTERVAL);
            queuePair.probe();
            if (unanswered > 1) {
                queuePair.checkPeerKnowsConnection();
            }
        } else {
            queuePair.fail(new Failure(
                    Reason.CONNECTION_LOST,
                    "the peer has answered no probe for " + RetryConfig.PAUSE_LIMIT.toSeconds()
                            + " s; check that it still runs"));
        }
    }

    void stop() {
        timer.cancel();
    }
}
