package dev.verbena.run;

import dev.verbena.ConnectRequest;
import org.jspecify.annotations.Nullable;

/**
 * An event of the connection manager that the program has yet to get.
 *
 * @param request what a {@code CONNECT_REQUEST} is for
 */
record PendingEvent(
        int type,
        int status,
        Parameters parameters,
        @Nullable ConnectRequest request) {
    PendingEvent(int type, int status, Parameters parameters) {
        this(type, status, parameters, null);
    }

    PendingEvent(int type, int status) {
        this(type, status, _ -> {});
    }

    /** Fills in the rest of a {@code struct rdma_cm_event} as the program gets it. */
    interface Parameters {
        void writeTo(long event);
    }
}
