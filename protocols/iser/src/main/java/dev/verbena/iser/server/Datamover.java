package dev.verbena.iser.server;

import dev.verbena.iser.wire.Pdu;
import dev.verbena.iser.wire.PduTransport;
import java.io.IOException;

/**
 * The datamover of RFC 5047: moves a command's data over one kind of transport. It is called under its session's monitor, and never
 * blocks.
 */
interface Datamover {
    PduTransport transport();

    /** Returns whether a command says enough for its data to be moved. */
    boolean canServe(ScsiTask task);

    /** Sends the first bytes of a task's buffer, and then its response. */
    void respond(TargetSession session, ScsiTask task, int length, Pdu response, Runnable whenSent);

    /**
     * Asks for some of what a task still lacks.
     *
     * @param whenFetched runs if the data has come by RDMA Read, and not in Data-Out PDUs
     */
    void solicit(TargetSession session, ScsiTask task, Runnable whenFetched);

    /** Runs on the connection's own thread. */
    interface Opener {
        Datamover open() throws IOException;
    }
}
