package dev.verbena.spi;

import dev.verbena.Attributes;
import dev.verbena.ConnectParameters;
import dev.verbena.DataPath;
import dev.verbena.Failure;
import dev.verbena.Feature;
import dev.verbena.PeerInfo;
import dev.verbena.QueuePairState;
import dev.verbena.RdmaException;
import dev.verbena.Status;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.Map;
import java.util.function.Consumer;

/**
 * A queue pair. Thread-safe.
 *
 * <p>Each published request completes once, in the order of its queue. An unsignalled request is reported only if it
 * fails or is flushed, or if the queue pair ends with nothing reported after it: the core then frees it without a word.
 */
public interface QueuePairDriver {
    int number();

    /** The doorbell: more sends are {@linkplain WorkQueue#published published}. Neither blocks nor allocates. */
    void flushSends();

    /** The doorbell for receives. */
    void flushReceives();

    /** Starts to connect. {@link Events#onEstablished} or {@link Events#onEnded} follows, by the deadline. */
    void connect(InetSocketAddress peer, ConnectParameters parameters);

    /** Ends the connection in an orderly way, and flushes the queues. Does nothing if it has ended. */
    void disconnect();

    /**
     * Disconnects, and then says whether the peer's host has taken all that had completed. That is news only on a device without {@link
     * Feature#ACKNOWLEDGED_COMPLETIONS}, and one that cannot find out says yes.
     *
     * @param stallLimit how long the peer may take nothing
     * @param onDelivery is called once, on any thread, also after {@link #close}. It does not block
     */
    default void disconnect(Duration stallLimit, Consumer<Boolean> onDelivery) {
        disconnect();
        onDelivery.accept(true);
    }

    /** Makes a transition that the core has found legal. {@link QueuePairState#ERROR} is an abrupt end. */
    void modify(QueuePairState target, Attributes attributes) throws RdmaException;

    Attributes query() throws RdmaException;

    /** Returns what carries the data, also after closing. It does not change once the connection is established. */
    default DataPath path() {
        return DataPath.ADAPTER;
    }

    /** Returns the provider's own counters by name, also after closing. */
    default Map<String, Long> counters() {
        return Map.of();
    }

    /** Joins or leaves a group. Called only on a device with {@link Feature#MULTICAST}. */
    default void setMulticast(InetAddress group, boolean attached) throws RdmaException {
        throw new UnsupportedOperationException("multicast");
    }

    /** After this returns, the queue pair touches no memory. It completes only receives taken from a shared queue. */
    void close();

    /** What happens to a queue pair. */
    interface Events {
        void onEstablished(PeerInfo peer);

        /** The first packet has come, in the state READY_TO_RECEIVE. */
        void onCommunicationEstablished();

        /** This side has refused a request, which fails at the peer with this status, and fails no receive here. {@link #onEnded} follows. */
        void onRefusal(Status status);

        /** The queue pair has entered the error state. Comes before any flushed completion. */
        void onEnded(Failure failure);

        /** Follows {@link #onEnded}, once the work that was posted is in the completion queues. */
        void onFlushed();
    }
}
