package dev.verbena.run;

import dev.verbena.Status;
import java.io.Serial;

/** A mistake in a request that an adapter would find only when it came to it. The post succeeds, and the request completes with a status. */
final class LocalError extends Exception {
    @Serial
    private static final long serialVersionUID = 1;

    final Status status;

    LocalError(Status status, String reason) {
        super(reason, null, false, false);
        this.status = status;
    }
}
