package dev.verbena.iwarp;

import dev.verbena.soft.Engine;
import dev.verbena.soft.Timer;
import dev.verbena.soft.net.ByteStream;
import java.time.Duration;
import java.util.function.Consumer;

/** Notices a peer that is being waited for and does nothing. It samples, so traffic pays only for two additions. */
final class Watchdog {
    private final Timer timer;
    private final ByteStream stream;
    private final Duration limit;
    private final Consumer<String> onStall;
    private long bytesIn;
    private long bytesOut;
    private boolean owesRoom;
    private boolean owesData;

    // As they were when the timer started.
    private long sampledIn;
    private long sampledOut;
    private boolean owedRoom;
    private boolean owedData;

    Watchdog(Engine engine, ByteStream stream, Duration limit, Consumer<String> onStall) {
        this.timer = engine.newTimer(this::check);
        this.stream = stream;
        this.limit = limit;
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
        if ((room || data) && !timer.isRunning()) {
            sampledIn = bytesIn;
            sampledOut = bytesDelivered();
            owedRoom = room;
            owedData = data;
            timer.start(limit);
        }
    }

    /** On a slow link, the socket's buffer may take longer to drain than the limit. */
    private long bytesDelivered() {
        return bytesOut - stream.unacknowledgedBytes();
    }

    private void check() {
        boolean nothingOut = bytesDelivered() <= sampledOut;
        if (owedRoom && nothingOut) {
            onStall.accept("the peer has read nothing for " + limit.toMillis() + " ms");
        } else if (owedData && nothingOut && bytesIn == sampledIn) {
            onStall.accept("the peer owes an answer or the rest of a message, and has sent nothing for "
                    + limit.toMillis() + " ms");
        } else {
            update(owesRoom, owesData);
        }
    }

    void stop() {
        timer.cancel();
    }
}
