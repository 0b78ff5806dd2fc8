package dev.verbena;

import java.io.IOException;
import java.io.Serial;

/** A device, the network or a peer made a call fail. The message names the operation, the peer and the cause. */
public final class RdmaException extends IOException {
    @Serial
    private static final long serialVersionUID = 1;

    private final Failure failure;

    public RdmaException(Reason reason, String message) {
        super(message);
        this.failure = new Failure(reason, message);
    }

    public RdmaException(Reason reason, String message, Throwable cause) {
        super(message, cause);
        this.failure = new Failure(reason, message);
    }

    /**
     * Reports a failure as the outcome of an operation.
     *
     * @param operation what failed, such as "connect to 192.0.2.1:7471"
     */
    public RdmaException(String operation, Failure failure) {
        super("cannot " + operation + ": " + failure.message());
        this.failure = failure;
    }

    /** Throws a failure that an event or {@link QueuePair#failure} has reported. */
    public RdmaException(Failure failure) {
        super(failure.message());
        this.failure = failure;
    }

    public Reason reason() {
        return failure.reason();
    }

    public Failure failure() {
        return failure;
    }
}
