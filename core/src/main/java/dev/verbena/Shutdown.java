package dev.verbena;

import java.time.Duration;
import java.util.Collections;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * The orderly end of a {@link Connection}: confirm that the messages have arrived, send the close piece, and disconnect. A peer
 * takes any end without that piece for a failure, since a killed process disconnects too. Guarded by the {@link Monitor}.
 */
final class Shutdown {
    /** A thread that was interrupted before it closes still has this long, so that a cancelled task ends its connection in order. */
    private static final Duration WHEN_INTERRUPTED = Duration.ofSeconds(1);

    private final Endpoint endpoint;
    private final Outbox outbox;
    private final WaitStrategy waiting;
    private final boolean raw;

    /** What the provider has reported of its disconnect, from any thread. */
    private volatile @Nullable Boolean delivered;

    Shutdown(Endpoint endpoint, boolean raw) {
        this.endpoint = endpoint;
        this.raw = raw;
        outbox = endpoint.outbox;
        waiting = endpoint.queuePair.device.waiting;
    }

    /** Waits until the pieces that were sent so far have arrived, as far as that can be learnt, and ends the connection if not. */
    void flush(Duration timeout) throws RdmaException {
        flush(waiting.deadlineAfter(timeout), endpoint.transfers.confirmsByRead());
    }

    private void flush(long deadline, boolean byRead) throws RdmaException {
        long pieces = outbox.piecesSent();
        if (!endpoint.monitor.await(
                () -> outbox.haveLeft(pieces) || outbox.haveArrived(pieces) || endpoint.hasEnded(), deadline)) {
            endpoint.abort(new Failure(Reason.TIMED_OUT, "the peer did not take the messages in time"));
        }
        try {
            if (outbox.haveArrived(pieces) || (!byRead && outbox.haveLeft(pieces) && !endpoint.hasFailed())) {
                return;
            }
            endpoint.requireAlive();
            endpoint.transfers.confirm(timeUntil(deadline));
            outbox.onArrived(pieces);
        } catch (RdmaException e) {
            // A peer that closes meanwhile cuts the Read off, and says in its close piece what it has received.
            if (!outbox.haveArrived(pieces)) {
                throw e;
            }
        }
    }

    /**
     * Ends the connection, and leaves its resources to the caller.
     *
     * @throws RdmaException if messages may not have arrived
     */
    void close(Duration timeout) throws RdmaException {
        boolean interrupted = Thread.interrupted();
        try {
            close(waiting.deadlineAfter(interrupted ? Collections.min(List.of(timeout, WHEN_INTERRUPTED)) : timeout));
        } finally {
            if (interrupted) {
                Thread.currentThread().interrupt();
            }
        }
    }

    private void close(long deadline) throws RdmaException {
        outbox.shutDown();
        try {
            // A program in C may not expect a Read.
            flush(deadline, !raw && endpoint.transfers.confirmsByRead());
        } catch (RdmaException e) {
            endpoint.abort(Endpoint.CLOSED);
            throw e;
        }
        if (!raw && !endpoint.hasEnded() && outbox.postClose()) {
            // A disconnect would flush the piece.
            endpoint.monitor.await(() -> !outbox.isCloseInFlight() || endpoint.hasEnded(), deadline);
        }
        if (!endpoint.acknowledgesCompletions && !endpoint.hasEnded() && (!raw || outbox.piecesSent() > 0)) {
            disconnectAndConfirm(deadline);
        }
    }

    /** Without acknowledged completions, the last pieces may not have left this host, and would be lost if the process ended. */
    private void disconnectAndConfirm(long deadline) throws RdmaException {
        endpoint.disconnect(timeUntil(deadline), outcome -> {
            delivered = outcome;
            endpoint.monitor.wakeLeader();
        });
        endpoint.monitor.await(() -> delivered != null, deadline);
        if (!Boolean.TRUE.equals(delivered)) {
            throw waiting.hasPassed(deadline)
                    ? new RdmaException(Reason.TIMED_OUT, "the peer did not take the messages in time")
                    : new RdmaException(Reason.CONNECTION_LOST, "the connection broke before the peer had taken them");
        }
    }

    private Duration timeUntil(long deadline) {
        return Duration.ofNanos(Math.max(0, deadline - waiting.scheduler.nanoTime()));
    }
}
