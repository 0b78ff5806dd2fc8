package dev.verbena.cli.perf;

import dev.verbena.RemoteRegion;
import dev.verbena.cli.support.RdmaEndpoint;
import java.io.IOException;

/** The server's half of one {@code perf} test. It has posted its receives by the time that it is built. */
abstract class PerfResponder implements RdmaEndpoint.Handler {
    final RdmaEndpoint endpoint;
    final long size;

    /** What this end offers to the client. */
    RemoteRegion memory = PerfHandshake.NO_MEMORY;

    PerfResponder(RdmaEndpoint endpoint, Workload workload) {
        this.endpoint = endpoint;
        size = workload.size();
    }

    /** Runs after each poll. Does not allocate. */
    abstract void respond();

    /** Runs once the client has left, and throws if the test had failed. */
    void finish() throws IOException {}
}
