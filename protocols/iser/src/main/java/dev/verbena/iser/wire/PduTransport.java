package dev.verbena.iser.wire;

import java.io.IOException;
import java.util.List;

/**
 * A connection that carries iSCSI PDUs, over TCP or iSER.
 *
 * <p>One thread, its owner, opens it, asks for its PDUs and closes it. Any thread may send, flush, abort or reset.
 */
public interface PduTransport extends AutoCloseable {
    /** The sends that may wait for a peer. A peer that lets more pile up asks for replies and does not take them. */
    int MAX_UNSENT = 1024;

    /** The data of one PDU during login, and under iSER. */
    int SHORT_DATA = 8192;

    /** Returns the kind of thread for an owner. On TCP it reads a socket that may block in native code. On iSER it is mostly parked. */
    static Thread.Builder ownerThread(boolean rdma) {
        return rdma ? Thread.ofVirtual() : Thread.ofPlatform().daemon();
    }

    /**
     * Hands PDUs to a receiver until that asks to stop, and returns the last, or throws what the receiver threw. Over TCP the owner calls
     * the receiver, and over iSER a worker's task does. There is no timeout: a timer enforces one by calling {@link #abort}.
     */
    Pdu receiveUntil(Receiver receiver) throws IOException;

    default Pdu receive() throws IOException {
        return receiveUntil(_ -> true);
    }

    /**
     * Queues PDUs, without waiting.
     *
     * @param whenSent runs once their data is free again, unless the transport fails first
     */
    void send(List<Pdu> pdus, Runnable whenSent);

    default void send(Pdu pdu) {
        send(List.of(pdu), () -> {});
    }

    /** Runs an action once the PDUs that arrived together have all been taken. Outside such a batch, it runs at once. */
    default void afterBatch(Runnable action) {
        action.run();
    }

    /** Sets the digests of all later PDUs but those of the login. For the owner. iSER has none (RFC 7145, 6.1). */
    default void useDigests(Digests digests) {}

    /**
     * Writes the queued PDUs to a TCP socket. It may block on the peer, so the caller must be no task and hold no lock. The owner need not
     * call it.
     */
    default void flush() {}

    /** Returns once all that is queued has left. For the owner. */
    void drain() throws IOException;

    /** Drops what arrives until the peer hangs up or the transport is aborted. For the owner. */
    default void awaitEnd() {
        try {
            receiveUntil(_ -> false);
        } catch (IOException ended) {
            // Either end will do.
        }
    }

    /** Makes the transport fail, without waiting. */
    void abort(String why);

    /** Aborts it in mid-transfer. Afterwards no byte of a PDU or a grant reaches the peer, or comes from it. */
    void reset(String why);

    /** Afterwards nothing touches the data of its PDUs, or calls a receiver. */
    @Override
    void close();

    /** Takes PDUs one at a time, and must not block. */
    interface Receiver {
        /** Returns whether to stop. */
        boolean take(Pdu pdu) throws IOException;
    }
}
