package dev.verbena.iser.wire;

import java.io.IOException;
import java.util.List;

/** A connection that carries PDUs. One thread opens it, receives from it and closes it, and any may send. */
public interface Link extends AutoCloseable {
    /** The sends that may wait for a peer. A peer that lets more pile up asks for replies and does not take them. */
    int MAX_UNSENT = 1024;

    /** The data of one PDU during login, and under iSER. */
    int SHORT_DATA = 8192;

    /** Waits for the next PDU. Whoever keeps its deadline {@linkplain #abort aborts} the link. */
    Pdu receive() throws IOException;

    /**
     * Queues PDUs, without waiting.
     *
     * @param whenSent runs once their data is free again, unless the link fails first
     */
    void send(List<Pdu> pdus, Runnable whenSent);

    default void send(Pdu pdu) {
        send(List.of(pdu), () -> {});
    }

    /** Sets the digests of all later PDUs but those of the login. For the receiving thread. iSER has none (RFC 7145, 6.1). */
    default void useDigests(Digests digests) {}

    /** Gets what is queued under way. It may wait for the peer, so hold no lock. The receiving thread need not call it. */
    void flush();

    /** Returns once all that is queued has left. For the receiving thread. */
    void drain() throws IOException;

    /** Drops what arrives until the peer hangs up or the link is aborted. For the receiving thread. */
    default void awaitEnd() {
        try {
            while (true) {
                receive();
            }
        } catch (IOException ended) {
            // Either end will do.
        }
    }

    /** Makes the link fail, without waiting. */
    void abort(String why);

    /** Afterwards nothing touches the data of its PDUs. */
    @Override
    void close();
}
