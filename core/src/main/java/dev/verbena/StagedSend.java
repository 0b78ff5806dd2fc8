package dev.verbena;

/**
 * The request that was staged last on a {@link SendQueue}, which can be refined until the flush. A call that throws
 * withdraws the whole request.
 */
public final class StagedSend {
    private final RequestRing ring;
    private final QueuePairType type;

    /** How many bytes the remote region of the newest request has, from where the request starts. */
    long remoteRoom;

    StagedSend(RequestRing ring, QueuePairType type) {
        this.ring = ring;
        this.type = type;
    }

    /** Adds a segment to gather from or, for a Read, to scatter into. */
    public StagedSend and(Region region, long offset, long length) {
        Request request = ring.newest();
        Opcode opcode = request.opcode;
        if (opcode == Opcode.NOP) {
            throw refuse("data", opcode);
        }
        if (opcode.isReadOrAtomic() && opcode != Opcode.READ) {
            throw refuse("a second segment", opcode);
        }
        ring.addSegment(request, region, offset, length, opcode == Opcode.READ);
        if (!isSend(opcode) && request.length > remoteRoom) {
            throw ring.withdraw(new IndexOutOfBoundsException(
                    request.length + " bytes do not fit the " + remoteRoom + " that are left of the remote region"));
        }
        return this;
    }

    /**
     * Asks for no completion unless the request fails. Its place and its memory stay taken until a later request's
     * completion is polled.
     *
     * @throws IllegalStateException if that would fill the queue with requests of which none completes
     */
    public StagedSend unsignalled() {
        Request request = ring.newest();
        if (ring.endsInUnsignalledRun(ring.depth() - 1)) {
            throw ring.withdraw(new IllegalStateException("all " + ring.depth() + " requests of the send queue would"
                    + " be unsignalled, and it would stay full for ever; leave at least one signalled"));
        }
        request.signalled = false;
        return this;
    }

    /** Holds the request back until all earlier Reads and atomics have completed. */
    public StagedSend fenced() {
        ring.newest().fenced = true;
        return this;
    }

    /** Marks a message as one that the peer's {@link CompletionQueue#requestSolicitedEvent} waits for. */
    public StagedSend solicited() {
        Request request = ring.newest();
        if (!isSend(request.opcode) && request.opcode != Opcode.WRITE_WITH_IMMEDIATE) {
            throw refuse("a solicited event", request.opcode);
        }
        request.solicited = true;
        return this;
    }

    /**
     * Adds 32 bits that arrive in the peer's completion. A Write then uses up one of the peer's receives. Needs {@link
     * Feature#SEND_WITH_IMMEDIATE} or {@link Feature#WRITE_WITH_IMMEDIATE}.
     */
    public StagedSend withImmediate(int immediate) {
        Request request = ring.newest();
        if (request.opcode == Opcode.SEND) {
            ring.require(Feature.SEND_WITH_IMMEDIATE);
            request.opcode = Opcode.SEND_WITH_IMMEDIATE;
        } else if (request.opcode == Opcode.WRITE) {
            ring.require(Feature.WRITE_WITH_IMMEDIATE);
            request.opcode = Opcode.WRITE_WITH_IMMEDIATE;
        } else {
            throw refuse("immediate data", request.opcode);
        }
        request.immediate = immediate;
        return this;
    }

    /**
     * Makes a Send revoke a grant that the peer made {@linkplain QueuePair#share for this connection}. Needs {@link
     * Feature#SEND_WITH_INVALIDATE}.
     */
    public StagedSend invalidating(RemoteRegion grant) {
        Request request = ring.newest();
        if (request.opcode != Opcode.SEND || type != QueuePairType.RELIABLE) {
            throw refuse("an invalidation", request.opcode);
        }
        ring.require(Feature.SEND_WITH_INVALIDATE);
        request.remoteKey = grant.key();
        request.opcode = Opcode.SEND_WITH_INVALIDATE;
        return this;
    }

    /**
     * Makes the request do nothing but fail. Once those before it have completed, it completes with this status and ends the queue pair, and
     * later ones are never sent. Needs {@link Feature#LOCAL_REQUESTS}.
     */
    public StagedSend failing(Status status) {
        ring.setFault(status);
        return this;
    }

    private static boolean isSend(Opcode opcode) {
        return opcode == Opcode.SEND || opcode == Opcode.SEND_WITH_IMMEDIATE || opcode == Opcode.SEND_WITH_INVALIDATE;
    }

    private RuntimeException refuse(String addition, Opcode opcode) {
        return ring.withdraw(new IllegalStateException("this " + opcode + " cannot carry " + addition));
    }
}
