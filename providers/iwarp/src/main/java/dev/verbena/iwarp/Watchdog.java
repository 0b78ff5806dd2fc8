package dev.verbena.iwarp;

import dev.verbena.soft.Engine;
import dev.verbena.soft.Timer;
import dev.verbena.soft.net.ByteStream;
import java.time.Duration;
import java.util.function.Consumer;

/**
 * Notices a peer that is being waited for and does nothing. That includes one which leaves bytes unacknowledged, since TCP sends no
 * keep-alives meanwhile. It samples, so traffic pays only for two additions.
 */
final class Watchdog {
    private static final int SAMPLES = 5;

    private final Timer timer;
    private final ByteStream stream;
    private final Duration limit;
    private final Duration interval;
    private final Consumer<String> onStall;

    private long bytesIn;
    private long bytesOut;
    private boolean owesRoom;
    private boolean owesData;

    // As they were at the last sample.
    private long sampledIn;
    private long sampledDelivered;
    private boolean owedRoom;
    private boolean owedData;

    private int stalledSamples;

    Watchdog(Engine engine, ByteStream stream, Duration limit, Consumer<String> onStall) {
        this.timer = engine.newTimer(this::check);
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

    /** Notes whether the peer has to read for us to go on, and whether it has to send. */
    void update(boolean room, boolean data) {
        owesRoom = room;
        owesData = data;
        if (!timer.isRunning() && (room || data || bytesOut != sampledDelivered)) {
            sample(bytesDelivered());
            timer.start(interval);
        }
    }

    private void sample(long delivered) {
        sampledIn = bytesIn;
        sampledDelivered = delivered;
        owedRoom = owesRoom || delivered < bytesOut;
        owedData = owesData;
    }

    /** On a slow link, the socket's buffer may take longer to drain than the limit. */
    private long bytesDelivered() {
        return bytesOut - stream.unacknowledgedBytes();
    }

    private void check() {
        long delivered = bytesDelivered();
        boolean stalled = delivered <= sampledDelivered && (owedRoom || (owedData && bytesIn == sampledIn));
        stalledSamples = stalled ? stalledSamples + 1 : 0;
        if (stalledSamples == SAMPLES) {
            onStall.accept((owedRoom
                            ? "the peer has read nothing for "
                            : "the peer owes an answer or the rest of a message, and has sent nothing for ")
                    + limit.toMillis() + " ms");
            return;
        }
        sample(delivered);
        if (owedRoom || owedData) {
            timer.start(interval);
        }
    }

    void stop() {
        timer.cancel();
    }
}
