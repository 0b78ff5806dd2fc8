package dev.verbena.rdmacore.ffi;

import static dev.verbena.rdmacore.ffi.Constants.IBV_EVENT_QP_ACCESS_ERR;
import static dev.verbena.rdmacore.ffi.Constants.IBV_EVENT_QP_REQ_ERR;
import static dev.verbena.rdmacore.ffi.Constants.IBV_WC_LOC_ACCESS_ERR;
import static dev.verbena.rdmacore.ffi.Constants.IBV_WC_LOC_LEN_ERR;
import static dev.verbena.rdmacore.ffi.Constants.IBV_WC_LOC_PROT_ERR;
import static dev.verbena.rdmacore.ffi.Constants.IBV_WC_REM_ACCESS_ERR;
import static dev.verbena.rdmacore.ffi.Constants.IBV_WC_REM_INV_REQ_ERR;
import static dev.verbena.rdmacore.ffi.Constants.IBV_WC_REM_OP_ERR;
import static dev.verbena.rdmacore.ffi.Constants.IBV_WC_RETRY_EXC_ERR;
import static dev.verbena.rdmacore.ffi.Constants.IBV_WC_RNR_RETRY_EXC_ERR;
import static dev.verbena.rdmacore.ffi.Constants.IBV_WC_WR_FLUSH_ERR;

import dev.verbena.Failure;
import dev.verbena.Reason;
import dev.verbena.Status;
import org.jspecify.annotations.Nullable;

/** What the adapter's error codes mean in Verbena's terms. */
public final class ErrorMapping {
    private ErrorMapping() {}

    public static Status statusOf(int code) {
        return switch (code) {
            case IBV_WC_LOC_LEN_ERR -> Status.LOCAL_LENGTH_ERROR;
            case IBV_WC_LOC_PROT_ERR, IBV_WC_LOC_ACCESS_ERR -> Status.LOCAL_PROTECTION_ERROR;
            case IBV_WC_REM_ACCESS_ERR -> Status.REMOTE_ACCESS_ERROR;
            case IBV_WC_REM_INV_REQ_ERR -> Status.REMOTE_INVALID_REQUEST;
            case IBV_WC_RNR_RETRY_EXC_ERR -> Status.RECEIVER_NOT_READY;
            case IBV_WC_RETRY_EXC_ERR -> Status.RETRY_EXCEEDED;
            case IBV_WC_REM_OP_ERR -> Status.REMOTE_OPERATION_ERROR;
            default -> Status.FLUSHED;
        };
    }

    /** Returns null for a flushed request, whose completion does not tell why its queue pair failed. */
    public static @Nullable Failure ofCompletion(Libraries libraries, int code, String what) {
        if (code == IBV_WC_WR_FLUSH_ERR) {
            return null;
        }
        String start = what + " failed (" + libraries.text(Symbol.IBV_WC_STATUS_STR, code) + ")";
        return switch (statusOf(code)) {
            case LOCAL_LENGTH_ERROR -> new Failure(Reason.MESSAGE_TOO_LONG, start + "; post longer receives");
            case LOCAL_PROTECTION_ERROR, REMOTE_ACCESS_ERROR ->
                new Failure(Reason.ACCESS_VIOLATION, start + "; check the grant's key, range and rights");
            case REMOTE_INVALID_REQUEST ->
                new Failure(
                        Reason.PROTOCOL_ERROR,
                        start + "; check that the peer's receive is long enough, and that it has the operation");
            case REMOTE_OPERATION_ERROR -> new Failure(Reason.PROTOCOL_ERROR, start + "; see the peer's log");
            case RECEIVER_NOT_READY ->
                new Failure(
                        Reason.RECEIVER_NOT_READY,
                        start + "; post receives at the peer before sending, or allow more retries");
            case RETRY_EXCEEDED -> new Failure(Reason.CONNECTION_LOST, start + "; check that the peer still runs");
            default -> new Failure(Reason.CONNECTION_LOST, start);
        };
    }

    public static Failure ofEvent(int type, String statusText) {
        Reason reason = type == IBV_EVENT_QP_ACCESS_ERR
                ? Reason.ACCESS_VIOLATION
                : type == IBV_EVENT_QP_REQ_ERR ? Reason.PROTOCOL_ERROR : Reason.CONNECTION_LOST;
        return new Failure(reason, "the adapter ended the connection (" + statusText + ")");
    }

    public static Failure unexplained() {
        return new Failure(
                Reason.CONNECTION_LOST,
                "the adapter ended the connection, and did not say why; a wrong key, range or length does that");
    }
}
