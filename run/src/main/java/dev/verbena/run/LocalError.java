package dev.verbena.run;

import dev.verbena.Status;
import dev.verbena.run.guard.CallSite;
import java.io.Serial;
import org.jspecify.annotations.Nullable;

/** A mistake in a request that an adapter would find only when it came to it. The post succeeds, and the request completes with a status. */
final class LocalError extends Exception {
    @Serial
    private static final long serialVersionUID = 1;

    final Status status;
    final String fix;

    // Of the request's region, for the guard.
    transient @Nullable CallSite registeredAt;
    transient @Nullable CallSite deregisteredAt;

    LocalError(Status status, String reason) {
        this(status, reason, "correct the request; it ends its queue pair");
    }

    LocalError(Status status, String reason, String fix) {
        super(reason, null, false, false);
        this.status = status;
        this.fix = fix;
    }
}
