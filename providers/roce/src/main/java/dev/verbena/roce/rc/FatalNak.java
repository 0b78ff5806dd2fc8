package dev.verbena.roce.rc;

import dev.verbena.Failure;
import dev.verbena.Reason;
import dev.verbena.Status;
import dev.verbena.roce.port.ConnectionPath;
import dev.verbena.roce.wire.AethSyndrome;
import dev.verbena.spi.WorkRequest;

/** The failure and completion status that a requester reports for a NAK that cannot be retried. */
record FatalNak(Failure failure, Status status) {
    static FatalNak of(int syndrome, WorkRequest request) {
        String what = "a " + request.opcode() + " of " + request.length() + " bytes";
        return switch (syndrome) {
            case AethSyndrome.NAK_REMOTE_ACCESS_ERROR ->
                new FatalNak(
                        new Failure(
                                Reason.ACCESS_VIOLATION,
                                "the peer refused access for " + what + "; check its grant's key, range and rights"),
                        Status.REMOTE_ACCESS_ERROR);
            case AethSyndrome.NAK_INVALID_REQUEST ->
                new FatalNak(invalid(request, what), Status.REMOTE_INVALID_REQUEST);
            default ->
                new FatalNak(
                        new Failure(
                                Reason.PROTOCOL_ERROR,
                                "the peer failed to carry out " + what + " (NAK 0x" + Integer.toHexString(syndrome)
                                        + ")"),
                        Status.REMOTE_OPERATION_ERROR);
        };
    }

    /** One NAK code, Invalid Request, covers several causes, so the message names the likeliest. */
    private static Failure invalid(WorkRequest request, String what) {
        return switch (request.opcode()) {
            case SEND, SEND_WITH_IMMEDIATE, SEND_WITH_INVALIDATE ->
                new Failure(
                        Reason.MESSAGE_TOO_LONG,
                        "the peer found " + what + " invalid; post longer receives there, and use one path MTU");
            default ->
                new Failure(
                        Reason.PROTOCOL_ERROR,
                        "the peer found " + what + " invalid; check that it has that operation, and the same path MTU");
        };
    }

    static Failure retryExceeded(long nanos, ConnectionPath path) {
        return new Failure(
                Reason.CONNECTION_LOST,
                "the peer acknowledged nothing for " + nanos / 1_000_000
                        + " ms; check that it still runs, and that the path" + " carries packets with " + path.mtu()
                        + " bytes of payload (the setting roce.mtu)");
    }
}
