package dev.verbena.internal.connection;

import dev.verbena.CompletionMonitor;
import dev.verbena.Connection;
import dev.verbena.Device;
import dev.verbena.Failure;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * The orderly end of a {@link Connection}: confirm that the messages have arrived, send the close fragment, and disconnect. A peer
 * takes any end without that fragment for a failure, since a killed process disconnects too. Guarded by the {@link CompletionMonitor}.
 */
final class OrderlyClose {
    /** A thread that was interrupted before it closes still has this long, so that a cancelled task ends its connection in order. */
    private static final Duration WHEN_INTERRUPTED = Duration.ofSeconds(1);

    private final Endpoint endpoint;
    private final MessageSender sender;
    private final Device device;
    private final boolean raw;

    /** What the provider has reported of its disconnect, from any thread. */
    private volatile @Nullable Boolean delivered;

    OrderlyClose(Endpoint endpoint) {
        this.endpoint = endpoint;
        raw = endpoint.settings.raw;
        sender = endpoint.sender;
        device = endpoint.device;
    }

    /** Waits until the fragments and transfers so far have arrived, as far as that can be learnt, and ends the connection if not. */
    void flush() throws RdmaException {
        flush(device.deadlineAfter(endpoint.settings.timeout), endpoint.transfers.confirmsByRead());
    }

    private void flush(long deadline, boolean byRead) throws RdmaException {
        long fragments = sender.fragmentsSent;
        endpoint.transfers.awaitStarted(deadline);
        if (!endpoint.monitor.await(
                () -> sender.haveLeft(fragments) || sender.haveArrived(fragments) || endpoint.hasEnded(), deadline)) {
            endpoint.abort(new Failure(Reason.TIMED_OUT, "the peer did not take the messages in time"));
        }
        try {
            if (sender.haveArrived(fragments) || (!byRead && sender.haveLeft(fragments) && !endpoint.hasFailed())) {
                return;
            }
            endpoint.requireAlive();
            endpoint.transfers.confirm(timeUntil(deadline));
            sender.onArrived(fragments);
        } catch (RdmaException e) {
            // A peer that closes meanwhile cuts the Read off, and says in its close fragment what it has received.
            if (!sender.haveArrived(fragments)) {
                throw e;
            }
        }
    }

    /**
     * Ends the connection, and leaves its resources to the caller.
     *
     * @throws RdmaException if messages may not have arrived
     */
    void close() throws RdmaException {
        Duration timeout = endpoint.settings.timeout;
        boolean interrupted = Thread.interrupted();
        try {
            close(device.deadlineAfter(interrupted ? Collections.min(List.of(timeout, WHEN_INTERRUPTED)) : timeout));
        } finally {
            if (interrupted) {
                Thread.currentThread().interrupt();
            }
        }
    }

    private void close(long deadline) throws RdmaException {
        sender.shutDown();
        try {
            // A program in C may not expect a Read.
            flush(deadline, !raw && endpoint.transfers.confirmsByRead());
        } catch (RdmaException e) {
            endpoint.abort(Endpoint.CLOSED);
            throw e;
        }
        if (!raw && !endpoint.hasEnded() && sender.postClose()) {
            // A disconnect would flush the fragment.
            endpoint.monitor.await(() -> !sender.closeInFlight || endpoint.hasEnded(), deadline);
        }
        if (!endpoint.acknowledgesCompletions && !endpoint.hasEnded() && (!raw || sender.fragmentsSent > 0)) {
            disconnectAndConfirm(deadline);
        }
    }

    /** Without acknowledged completions, the last fragments may not have left this host, and would be lost if the process ended. */
    private void disconnectAndConfirm(long deadline) throws RdmaException {
        endpoint.disconnect(timeUntil(deadline), outcome -> {
            delivered = outcome;
            endpoint.monitor.wakeUp();
        });
        endpoint.monitor.await(() -> delivered != null, deadline);
        if (!Boolean.TRUE.equals(delivered)) {
            throw endpoint.hasPassed(deadline)
                    ? new RdmaException(Reason.TIMED_OUT, "the peer did not take the messages in time")
                    : new RdmaException(Reason.CONNECTION_LOST, "the connection broke before the peer had taken them");
        }
    }

    private Duration timeUntil(long deadline) {
        return Duration.ofNanos(Math.max(0, deadline - device.nanoTime()));
    }
}
