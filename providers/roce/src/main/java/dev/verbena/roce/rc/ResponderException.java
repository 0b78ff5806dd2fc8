package dev.verbena.roce.rc;

import static java.util.Objects.requireNonNull;

import dev.verbena.Access;
import dev.verbena.Failure;
import dev.verbena.Reason;
import dev.verbena.Status;
import dev.verbena.roce.wire.AethSyndrome;
import dev.verbena.roce.wire.Packet;
import dev.verbena.soft.SoftGrant;
import dev.verbena.soft.SoftQueuePair;
import java.io.Serial;

/** An error in a peer's request, with the syndrome of the NAK that ends an RC connection. UC drops the message. */
public final class ResponderException extends Exception {
    @Serial
    private static final long serialVersionUID = 1;

    final int syndrome;
    public final Failure failure;

    ResponderException(int syndrome, Reason reason, String message) {
        super(message, null, false, false);
        this.syndrome = syndrome;
        this.failure = new Failure(reason, message);
    }

    /** Returns what the request completes with at the peer. */
    Status peerStatus() {
        return syndrome == AethSyndrome.NAK_REMOTE_ACCESS_ERROR
                ? Status.REMOTE_ACCESS_ERROR
                : Status.REMOTE_INVALID_REQUEST;
    }

    static ResponderException invalidRequest(String message) {
        return new ResponderException(AethSyndrome.NAK_INVALID_REQUEST, Reason.PROTOCOL_ERROR, message);
    }

    static ResponderException accessError(String message) {
        return new ResponderException(AethSyndrome.NAK_REMOTE_ACCESS_ERROR, Reason.ACCESS_VIOLATION, message);
    }

    /** Returns the grant for the R_Key in a packet's RETH or AtomicETH, if it allows this access and range. */
    static SoftGrant requireGrant(SoftQueuePair queuePair, Packet packet, Access access, long length)
            throws ResponderException {
        SoftGrant grant = queuePair.findGrant(packet.rkey());
        SoftGrant.Denial denial = grant == null
                ? SoftGrant.Denial.UNKNOWN_KEY
                : grant.check(queuePair, access, packet.virtualAddress(), length);
        if (denial == null) {
            return requireNonNull(grant);
        }
        String why = switch (denial) {
            case UNKNOWN_KEY -> "its key is unknown or revoked";
            case OTHER_CONNECTION -> "its key is for another connection or protection domain";
            case NO_RIGHT -> "its grant lacks that right";
            case ADDRESS_WRAP, OUT_OF_BOUNDS -> "it reaches outside its grant";
        };
        throw accessError("the peer was refused " + access + " of " + length + " bytes: " + why);
    }
}
