package dev.verbena.cli.perf;

import dev.verbena.RemoteRegion;
import dev.verbena.cli.support.RdmaEndpoint;
import java.io.IOException;

/** The server's half of one {@code perf} test. It has posted its receives by the time that it is built. */
interface PerfResponder extends RdmaEndpoint.Handler {
    /** Returns the memory that the client needs to know of. */
    default RemoteRegion memory() {
        return PerfHandshake.NO_MEMORY;
    }

    /** Runs after each poll. Does not allocate. */
    void respond();

    /** Runs once the client has left, and throws if the test had failed. */
    default void finish() throws IOException {}
}
