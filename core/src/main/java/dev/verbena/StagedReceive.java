package dev.verbena;

/** The receive that was staged last on a {@link ReceiveQueue}, which can be extended until the flush. */
public final class StagedReceive {
    private final RequestRing ring;

    StagedReceive(RequestRing ring) {
        this.ring = ring;
    }

    /** Adds a segment to scatter into. A call that throws withdraws the whole receive. */
    public StagedReceive and(Region region, long offset, long length) {
        ring.addSegment(ring.newest(), region, offset, length, true);
        return this;
    }

    /**
     * Makes the receive fail when a message reaches it. It completes with this status and ends the queue pair, and a reliable peer gets {@link
     * Status#REMOTE_OPERATION_ERROR}. Needs {@link Feature#LOCAL_REQUESTS}.
     */
    public StagedReceive failing(Status status) {
        ring.setFault(status);
        return this;
    }
}
