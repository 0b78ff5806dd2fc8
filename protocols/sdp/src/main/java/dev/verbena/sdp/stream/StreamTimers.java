package dev.verbena.sdp.stream;

/**
 * The handshake timeout, keep-alive and teardown timers of a {@link SdpStream}. The event thread runs them, under the stream's lock.
 */
final class StreamTimers {
    private static final long KEEP_ALIVE_NANOS = 30_000_000_000L;

    /** Whether anything has completed since the last tick. */
    boolean isActive;

    private final SdpStream stream;
    private long activeAt;

    StreamTimers(SdpStream stream, long now) {
        this.stream = stream;
        activeAt = now;
    }

    void onTick(long now) {
        SdpProtocol protocol = stream.protocol;
        // The device keeps the deadline until it is connected, and the handshake's runs from then.
        activeAt = (protocol != null ? isActive : !stream.isConnected()) ? now : activeAt;
        isActive = false;
        if (protocol != null) {
            stream.runOrFail(() -> {
                if (protocol.overflowIfFull()) {
                    stream.advance();
                }
            });
            keepAlive(protocol, now);
            stream.teardown.onTick(protocol, now);
        } else if (now - activeAt > SdpStream.PEER_TIMEOUT.toNanos()) {
            stream.abort("the peer has sent no greeting");
        }
    }

    private void keepAlive(SdpProtocol protocol, long now) {
        if (stream.isQpAlive() && !stream.hasNoOwner() && now - activeAt > KEEP_ALIVE_NANOS) {
            activeAt = now;
            StreamOptions options = stream.options;
            if (options != null && options.keepsAlive()) {
                stream.runOrFail(protocol.qp::postKeepAlive);
                stream.advance();
                stream.stack.counters.increment("keep_alives");
            }
        }
    }
}
