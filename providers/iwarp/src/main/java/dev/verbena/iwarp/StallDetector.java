package dev.verbena.iwarp;

import dev.verbena.soft.SoftWorker;
import dev.verbena.soft.Timer;
import dev.verbena.soft.net.ByteStream;
import java.time.Duration;
import java.util.function.Consumer;

/**
 * Detects a peer that makes no progress while we wait for it. That includes one which leaves bytes unacknowledged, since TCP sends no
 * keep-alives meanwhile. A timer samples two byte counters, so the data path pays only for two additions.
 */
final class StallDetector {
    private static final int SAMPLES = 5;

    private final Timer timer;
    private final ByteStream stream;
    private final Duration limit;
    private final Duration interval;
    private final Consumer<String> onStall;

    private long bytesIn;
    private long bytesOut;
    private boolean awaitsPeerRead;
    private boolean awaitsPeerData;

    // As they were at the last sample.
    private long sampledIn;
    private long sampledDelivered;
    private boolean awaitedPeerRead;
    private boolean awaitedPeerData;

    private int stalledSamples;

    StallDetector(SoftWorker worker, ByteStream stream, Duration limit, Consumer<String> onStall) {
        this.timer = worker.newTimer(this::check);
        this.stream = stream;
        this.limit = limit;
        this.interval = limit.dividedBy(SAMPLES);
        this.onStall = onStall;
    }

    void onRead(int bytes) {
        bytesIn += bytes;
    }

    void onWritten(int bytes) {
        bytesOut += bytes;
    }

    /** Notes whether our progress needs the peer to read, and whether it needs the peer to send. */
    void update(boolean peerMustRead, boolean peerMustSend) {
        awaitsPeerRead = peerMustRead;
        awaitsPeerData = peerMustSend;
        if (!timer.isRunning() && (peerMustRead || peerMustSend || bytesOut != sampledDelivered)) {
            sample(bytesDelivered());
            timer.start(interval);
        }
    }

    private void sample(long delivered) {
        sampledIn = bytesIn;
        sampledDelivered = delivered;
        awaitedPeerRead = awaitsPeerRead || delivered < bytesOut;
        awaitedPeerData = awaitsPeerData;
    }

    /** On a slow link, the socket's buffer may take longer to drain than the limit. */
    private long bytesDelivered() {
        return bytesOut - stream.unacknowledgedBytes();
    }

    private void check() {
        long delivered = bytesDelivered();
        boolean stalled =
                delivered <= sampledDelivered && (awaitedPeerRead || (awaitedPeerData && bytesIn == sampledIn));
        stalledSamples = stalled ? stalledSamples + 1 : 0;
        if (stalledSamples == SAMPLES) {
            onStall.accept((awaitedPeerRead
                            ? "the peer has read nothing for "
                            : "the peer owes an answer or the rest of a message, and has sent nothing for ")
                    + limit.toMillis() + " ms");
            return;
        }
        sample(delivered);
        if (awaitedPeerRead || awaitedPeerData) {
            timer.start(interval);
        }
    }

    void stop() {
        timer.cancel();
    }
}
