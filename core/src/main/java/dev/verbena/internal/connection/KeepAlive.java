package dev.verbena.internal.connection;

import dev.verbena.CompletionMonitor;
import dev.verbena.Connection;
import dev.verbena.Failure;
import dev.verbena.Feature;
import dev.verbena.Reason;
import dev.verbena.RemoteRegion;
import dev.verbena.SendQueue;
import java.time.Duration;

/**
 * Finds the dead peer of an idle {@link Connection} on a device without {@link Feature#KEEP_ALIVE}. The thread that waits on the
 * completion queue sends the probes, which the peer's device answers without its program. Guarded by the {@link CompletionMonitor}.
 *
 * <p>Where completions are acknowledged, an empty Write fails once its retries are used up. On iWARP it would complete at once, so
 * the probe is a Read with a deadline. A raw peer may not expect a Read, and is left to the Write and the adapter's TCP.
 */
final class KeepAlive {
    private static final Duration IDLE = Duration.ofSeconds(15);

    /** After a cut of 60 s, TCP's back-off can take as long again. */
    private static final Duration ANSWER_LIMIT = Duration.ofSeconds(150);

    private final Endpoint endpoint;
    private final boolean raw;
    private boolean heard = true;
    private boolean inFlight;
    private boolean awaitsRead;
    private long heardAt;
    private long dueAt;

    KeepAlive(Endpoint endpoint, boolean raw) {
        this.endpoint = endpoint;
        this.raw = raw;
        dueAt = endpoint.device.nanoTime();
    }

    /** An iWARP adapter that accepted may send nothing, not even a probe, until it has heard from us (RFC 5044, 7.1.2). */
    void onConnected() {
        if (!endpoint.acknowledgesCompletions && !raw) {
            probe(false);
        }
    }

    void onCompletion(long id) {
        heard |= id >= 0 || id == Endpoint.TRANSFER || id == Endpoint.PROBE;
        inFlight &= id != Endpoint.PROBE;
    }

    /** Probes or gives up if that is due, and returns when to be called again. */
    long poll() {
        long now = endpoint.device.nanoTime();
        if (now - dueAt < 0) {
            return dueAt;
        }
        dueAt = now + IDLE.toNanos();
        if (heard) {
            heard = false;
            heardAt = now;
        } else if (!inFlight && !endpoint.hasEnded()) {
            heardAt = now;
            probe(!raw && endpoint.transfers.confirmsByRead());
        } else if (inFlight && awaitsRead && now - heardAt >= ANSWER_LIMIT.toNanos()) {
            endpoint.abort(new Failure(
                    Reason.CONNECTION_LOST,
                    "the peer has answered no keep-alive for " + ANSWER_LIMIT.toSeconds()
                            + " s; check that it still runs"));
        }
        return dueAt;
    }

    private void probe(boolean byRead) {
        SendQueue sends = endpoint.queuePair.sendQueue();
        // Work in flight has a deadline of its own, and could hold the probe up.
        if (sends.available() < sends.depth()) {
            return;
        }
        if (byRead) {
            endpoint.readFence.stageRead(Endpoint.PROBE, RemoteRegion.EMPTY);
        } else {
            endpoint.readFence.stageEmptyWrite(Endpoint.PROBE);
        }
        sends.flush();
        inFlight = true;
        awaitsRead = byRead;
    }
}
