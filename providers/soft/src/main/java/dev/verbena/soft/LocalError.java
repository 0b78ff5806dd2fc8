package dev.verbena.soft;

import dev.verbena.Failure;
import dev.verbena.Reason;
import dev.verbena.Status;
import dev.verbena.spi.WorkRequest;
import java.io.Serial;
import org.jspecify.annotations.Nullable;

/** A request fails through no fault of the peer's, and ends its queue pair: it was posted to fail, or its memory is revoked or gone. */
public final class LocalError extends IllegalStateException {
    @Serial
    private static final long serialVersionUID = 1;

    public final transient WorkRequest request;
    public final Status status;
    public final Failure failure;

    private LocalError(WorkRequest request, Status status, Failure failure, @Nullable Throwable cause) {
        super(failure.message(), cause);
        this.request = request;
        this.status = status;
        this.failure = failure;
    }

    /** Returns whether a request of a send queue cannot be carried out. Once true, it stays so. */
    public static boolean mustFail(WorkRequest send) {
        for (int segment = 0; segment < send.segmentCount(); segment++) {
            if (send.isRevoked(segment) && send.length(segment) > 0) {
                return true;
            }
        }
        return send.fault() != Status.SUCCESS;
    }

    public static void checkSend(WorkRequest send) {
        if (mustFail(send)) {
            throw of(send);
        }
    }

    /** A message may not need a receive's memory, so it is left to the {@link Cursor} to find that revoked. */
    public static void checkReceive(WorkRequest receive) {
        if (receive.fault() != Status.SUCCESS) {
            throw of(receive);
        }
    }

    /** Returns the error of a request that {@link #mustFail}. */
    public static LocalError of(WorkRequest request) {
        Status fault = request.fault();
        if (fault == Status.SUCCESS) {
            return revoked(request);
        }
        String message = "a " + request.opcode() + " was made to fail with " + fault;
        return new LocalError(request, fault, new Failure(reasonOf(fault), message), null);
    }

    public static LocalError revoked(WorkRequest request) {
        Failure failure =
                new Failure(Reason.ACCESS_VIOLATION, "a " + request.opcode() + " needs a region that was revoked");
        return new LocalError(request, Status.LOCAL_PROTECTION_ERROR, failure, null);
    }

    static LocalError memoryGone(WorkRequest request, Throwable cause) {
        return new LocalError(request, Status.LOCAL_PROTECTION_ERROR, describeMemoryGone(cause), cause);
    }

    /** {@code cause} is what the JVM throws for memory that was freed under its region, or for a mapped file that was cut short. */
    public static Failure describeMemoryGone(Throwable cause) {
        return new Failure(Reason.ACCESS_VIOLATION, "registered memory is gone: " + cause.getMessage());
    }

    private static Reason reasonOf(Status status) {
        return switch (status) {
            case LOCAL_PROTECTION_ERROR, REMOTE_ACCESS_ERROR, WINDOW_BIND_ERROR -> Reason.ACCESS_VIOLATION;
            case LOCAL_LENGTH_ERROR -> Reason.MESSAGE_TOO_LONG;
            case RECEIVER_NOT_READY -> Reason.RECEIVER_NOT_READY;
            case RETRY_EXCEEDED, FLUSHED -> Reason.CONNECTION_LOST;
            default -> Reason.PROTOCOL_ERROR;
        };
    }
}
