package dev.verbena;

import java.time.Duration;

/**
 * The orderly end of a {@link Connection}: confirm that the messages have arrived, send the close piece, and disconnect. A peer
 * takes any end without that piece for a failure, since a killed process disconnects too. Guarded by the {@link Monitor}.
 */
final class Shutdown {
    private final Endpoint endpoint;
    private final Outbox outbox;
    private final Waiting waiting;
    private final boolean raw;

    Shutdown(Endpoint endpoint, boolean raw) {
        this.endpoint = endpoint;
        this.raw = raw;
        outbox = endpoint.outbox;
        waiting = endpoint.queuePair.device.waiting;
    }

    /** Waits until the pieces that were sent so far have arrived, as far as that can be learnt, and ends the connection if not. */
    void flush(Duration timeout) throws RdmaException {
        flush(timeout, endpoint.transfers.confirmsByRead());
    }

    private void flush(Duration timeout, boolean byRead) throws RdmaException {
        long pieces = outbox.piecesSent();
        long deadline = waiting.deadlineAfter(timeout);
        if (!endpoint.monitor.await(
                () -> outbox.haveLeft(pieces) || outbox.haveArrived(pieces) || endpoint.hasEnded(), deadline)) {
            endpoint.abort(new Failure(Reason.TIMED_OUT, "the peer did not take the messages in time"));
        }
        try {
            if (outbox.haveArrived(pieces) || (!byRead && outbox.haveLeft(pieces) && !endpoint.hasFailed())) {
                return;
            }
            endpoint.requireAlive();
            endpoint.transfers.confirm(timeout);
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
     * @throws RdmaException if messages may not have arrived. The peer then sees a failure
     */
    void close(Duration timeout) throws RdmaException {
        long deadline = waiting.deadlineAfter(timeout);
        outbox.shutDown();
        try {
            // A program in C may not expect a Read.
            flush(timeout, !raw && endpoint.transfers.confirmsByRead());
        } catch (RdmaException e) {
            endpoint.abort(Endpoint.CLOSED);
            throw e;
        }
        if (!raw && !endpoint.hasEnded() && outbox.postClose()) {
            try {
                // A disconnect would flush the piece.
                endpoint.monitor.await(() -> !outbox.isCloseInFlight() || endpoint.hasEnded(), deadline);
            } catch (RdmaException interruptedOrAborted) {
                // The messages have arrived. At worst the peer takes their end for a failure.
            }
        }
    }
}
