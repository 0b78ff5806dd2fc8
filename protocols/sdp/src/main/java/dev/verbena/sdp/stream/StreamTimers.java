package dev.verbena.sdp.stream;

import dev.verbena.Task;

/** The handshake, keep-alive and teardown deadlines of a {@link SdpConnection}, on the device's clock. Guarded by the connection's lock. */
final class StreamTimers {
    private static final long KEEP_ALIVE_NANOS = 30_000_000_000L;

    private final SdpConnection connection;
    private final Task timer;
    private long activeAt;
    private long lastProgress = -1;
    private long progressAt;

    /** {@code timer} calls {@link #check}. */
    StreamTimers(SdpConnection connection, Task timer) {
        this.connection = connection;
        this.timer = timer;
        activeAt = connection.stack.device.nanoTime();
    }

    /** Acts on the deadlines that have passed, and sets the timer for the others. */
    void check(boolean wasActive) {
        long now = connection.stack.device.nanoTime();
        activeAt = wasActive ? now : activeAt;
        SdpProtocol protocol = connection.protocol;
        if (protocol == null) {
            // The device keeps the deadline until it is connected, and the handshake's runs from then.
            if (connection.handshake.isConnected && isDue(activeAt + SdpStream.PEER_TIMEOUT.toNanos(), now)) {
                connection.abort("the peer has sent no greeting");
            }
            return;
        }
        connection.runOrFail(() -> {
            if (connection.isQpAlive() && protocol.overflowIfFull()) {
                connection.advance();
            }
        });
        StreamOptions options = connection.options;
        if (!connection.hasNoOwner()
                && options != null
                && options.keepsAlive()
                && isDue(activeAt + KEEP_ALIVE_NANOS, now)) {
            activeAt = now;
            connection.runOrFail(protocol.qp::postKeepAlive);
            connection.advance();
            connection.stack.counters.increment("keep_alives");
        }
        // A peer that lets neither data nor its end through is given up.
        long progress = connection.teardown.awaitsPeer(protocol) ? protocol.progress() : -1;
        progressAt = progress == lastProgress ? progressAt : now;
        lastProgress = progress;
        if (progress >= 0 && isDue(progressAt + SdpStream.PEER_TIMEOUT.toNanos(), now)) {
            connection.abort("the peer has taken nothing for " + SdpStream.PEER_TIMEOUT.toSeconds() + " s");
        }
    }

    private boolean isDue(long deadline, long now) {
        if (deadline - now > 0 && connection.isQpAlive()) {
            timer.scheduleAt(deadline);
        }
        return deadline - now <= 0 && connection.isQpAlive();
    }
}
