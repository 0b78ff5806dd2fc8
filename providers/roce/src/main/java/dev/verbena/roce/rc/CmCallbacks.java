package dev.verbena.roce.rc;

import dev.verbena.Reason;

/** What an RC queue pair tells the CM connection that it belongs to. Called under the worker's lock. */
public interface CmCallbacks {
    /** A request packet has come from the remote QP. */
    void onRequestPacket();

    /**
     * Asks a silent peer whether it still has this connection, since a restarted device drops the packets silently. A peer that has
     * the connection ignores a repeated RTU, and a Verbena device that lacks it answers with a REJ.
     */
    void repeatRtu();

    /** The local QP is ending. Sends a DREQ with the reason and the responder's ePSN, or a REJ if not yet established. */
    void disconnect(Reason reason, int expectedPsn);
}
