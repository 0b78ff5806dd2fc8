package dev.verbena;

import dev.verbena.internal.connection.Session;
import dev.verbena.internal.connection.Transfers;
import java.time.Duration;

/**
 * A Read or a Write that {@link Connection#startRead} or {@link Connection#startWrite} has started. Thread-safe.
 *
 * <p>Leave its range of the region alone until it is done. It needs no thread to wait for it, and a wait that is given up changes nothing.
 * Closing it waits, so that a try-with-resources block is never left while the device still uses the memory.
 *
 * {@snippet :
 * try (Transfer first = peer.startRead(remote, 0, copy, 0, 4096);
 *         Transfer second = peer.startRead(remote, 65536, copy, 4096, 4096)) {
 *     first.await();
 *     second.await();
 * }
 * }
 */
public final class Transfer implements AutoCloseable {
    private final Session session;
    private final Transfers transfers;
    private final String operation;
    private final Transfers.Step lastStep;

    /** Whether the program has been told how it ended. Written under the connection's monitor. */
    private volatile boolean reported;

    Transfer(Session session, String operation, Transfers.Step lastStep) {
        this.session = session;
        this.transfers = session.endpoint.transfers;
        this.operation = operation;
        this.lastStep = lastStep;
    }

    /**
     * Waits until the bytes have landed.
     *
     * @throws RdmaException if it has failed, or with {@link Reason#INTERRUPTED}, in which case it goes on. A peer that answers nothing within the
     *     {@linkplain ConnectionOptions#withTimeout connection's timeout} ends the connection
     */
    public void await() throws RdmaException {
        var _ = waitBy(() -> {
            transfers.await(lastStep, session.endpoint.settings.timeout);
            return true;
        });
    }

    /**
     * Waits until the bytes have landed, and returns false if the transfer still goes on at the limit. A limit of zero only looks.
     *
     * @throws RdmaException if it has failed, or with {@link Reason#INTERRUPTED}, in which case it goes on
     */
    public boolean await(Duration limit) throws RdmaException {
        return waitBy(() -> transfers.awaitUntil(
                lastStep, session.endpoint.queuePair.device().deadlineAfter(limit)));
    }

    /**
     * Waits until the device is done with the memory. An interrupt is put off until then. A second one leaves the transfer 1 s, and then ends the
     * connection.
     *
     * @throws RdmaException if it has failed, and no earlier call has said so
     */
    @Override
    public void close() throws RdmaException {
        if (!reported) {
            var _ = waitBy(() -> {
                transfers.finish(lastStep);
                return true;
            });
        }
    }

    private boolean waitBy(Session.Query<Boolean> wait) throws RdmaException {
        return session.get(operation, () -> {
            try {
                boolean isDone = wait.run();
                if (isDone) {
                    reported = true;
                }
                return isDone;
            } catch (RdmaException e) {
                // An interrupt says nothing of a failure that came at the same time.
                if (e.reason() != Reason.INTERRUPTED && lastStep.getAsBoolean()) {
                    reported = true;
                }
                throw e;
            }
        });
    }

    @Override
    public String toString() {
        return operation + ' ' + session.peer;
    }
}
