package dev.verbena.internal.connection;

import static java.util.Objects.requireNonNull;

import dev.verbena.Access;
import dev.verbena.Connection;
import dev.verbena.Device;
import dev.verbena.Feature;
import dev.verbena.QueuePair;
import dev.verbena.RdmaException;
import dev.verbena.Region;
import dev.verbena.RemoteRegion;
import org.jspecify.annotations.Nullable;

/**
 * Confirms delivery for a {@link Connection} with an RDMA Read, which completes only after the earlier Sends and Writes are placed (RFC 5040,
 * 5.5). It reads no bytes, or one byte that the peer has offered because it lacks {@link Feature#EMPTY_READS}. Guarded by the {@link
 * CompletionMonitor}.
 */
final class ReadFence {
    private static final int OFFERED_AT = 0;
    private static final int COPY_AT = 1;

    private final Endpoint endpoint;
    private final QueuePair queuePair;
    private final Region anyRegion;

    /** Apart from the message buffers, since a byte of it is open to the peer. */
    private @Nullable Region bytes;

    @Nullable
    RemoteRegion offered;

    private @Nullable RemoteRegion peers;

    ReadFence(Endpoint endpoint, Region anyRegion) {
        this.endpoint = endpoint;
        this.queuePair = endpoint.queuePair;
        this.anyRegion = anyRegion;
    }

    static boolean isNeededOn(Device device) {
        return !device.capabilities().supports(Feature.EMPTY_READS);
    }

    void offer() throws RdmaException {
        try {
            offered =
                    queuePair.share(bytes(), OFFERED_AT, 1, Access.REMOTE_READ).remote();
        } catch (RdmaException | RuntimeException e) {
            close();
            throw e;
        }
    }

    void onPrivateData(ConnectionPrivateData greeting) throws RdmaException {
        if (greeting.fenceByte() != null) {
            bytes();
            peers = greeting.fenceByte();
        }
    }

    private Region bytes() throws RdmaException {
        if (bytes == null) {
            bytes = endpoint.device
                    .guard()
                    .exempt(Endpoint.ALL_CHECKS, () -> queuePair.domain().allocate(2));
        }
        return bytes;
    }

    /** Stages the Read, with the key of {@code empty} if it reads nothing. */
    void stageRead(long id, RemoteRegion empty) {
        if (peers == null) {
            queuePair.sendQueue().read(id, anyRegion, 0, 0, empty, 0);
        } else {
            queuePair.sendQueue().read(id, requireNonNull(bytes), COPY_AT, 1, peers, 0);
        }
    }

    /** Stages a Write of no bytes, which needs neither a grant nor a receive. */
    void stageEmptyWrite(long id) {
        queuePair.sendQueue().write(id, anyRegion, 0, 0, RemoteRegion.EMPTY, 0);
    }

    void close() {
        if (bytes != null) {
            endpoint.closeAll(bytes);
        }
    }
}
