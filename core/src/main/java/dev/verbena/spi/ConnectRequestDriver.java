package dev.verbena.spi;

import dev.verbena.Attributes;
import dev.verbena.ConnectParameters;
import dev.verbena.Origin;
import dev.verbena.PeerInfo;
import java.util.function.BooleanSupplier;

/** A peer's request to connect. Thread-safe. The core accepts or rejects it at most once. */
public interface ConnectRequestDriver {
    PeerInfo peer();

    /** As {@code ConnectRequest.attributes}. */
    default Attributes attributes() {
        return Attributes.none();
    }

    default Origin origin() {
        return new Origin.Unknown();
    }

    /** As {@code ConnectRequest.pinOrigin}. */
    default boolean pinOrigin(BooleanSupplier isUnchanged) {
        return false;
    }

    /** Returns false once the request is decided, has expired, or the peer has gone. */
    boolean isPending();

    /** Starts to accept. The queue pair is told that it is established or has ended, by the deadline. */
    void accept(QueuePairDriver queuePair, ConnectParameters parameters);

    /** Answers a look-up with a datagram queue pair. Called, in place of {@link #accept}, only on an acceptor for datagrams. */
    default void answer(QueuePairDriver queuePair, byte[] privateData) {
        throw new UnsupportedOperationException("datagrams");
    }

    void reject(byte[] privateData);
}
