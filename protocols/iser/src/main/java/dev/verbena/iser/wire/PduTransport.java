package dev.verbena.iser.wire;

import java.io.IOException;
import java.util.List;

/**
 * A connection that carries iSCSI PDUs, over TCP or iSER.
 *
 * <p>One thread, the receiving thread, opens it, receives from it and closes it. Any thread may send, flush or abort.
 */
public interface PduTransport extends AutoCloseable {
    /** The sends that may wait for a peer. A peer that lets more pile up asks for replies and does not take them. */
    int MAX_UNSENT = 1024;

    /** The data of one PDU during login, and under iSER. */
    int SHORT_DATA = 8192;

    /** Waits for the next PDU. There is no timeout: another thread enforces one by calling {@link #abort}. */
    Pdu receive() throws IOException;

    /**
     * Queues PDUs, without waiting.
     *
     * @param whenSent runs once their data is free again, unless the transport fails first
     */
    void send(List<Pdu> pdus, Runnable whenSent);

    default void send(Pdu pdu) {
        send(List.of(pdu), () -> {});
    }

    /** Sets the digests of all later PDUs but those of the login. For the receiving thread. iSER has none (RFC 7145, 6.1). */
    default void useDigests(Digests digests) {}

    /**
     * Starts to send the queued PDUs. It may block on the peer, so the caller must hold no lock. The receiving thread need not call
     * it.
     */
    void flush();

    /** Returns once all that is queued has left. For the receiving thread. */
    void drain() throws IOException;

    /** Drops what arrives until the peer hangs up or the transport is aborted. For the receiving thread. */
    default void awaitEnd() {
        try {
            while (true) {
                receive();
            }
        } catch (IOException ended) {
            // Either end will do.
        }
    }

    /** Makes the transport fail, without waiting. */
    void abort(String why);

    /** Afterwards nothing touches the data of its PDUs. */
    @Override
    void close();
}
