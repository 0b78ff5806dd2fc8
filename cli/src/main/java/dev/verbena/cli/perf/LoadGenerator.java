package dev.verbena.cli.perf;

import dev.verbena.RdmaException;
import dev.verbena.RemoteRegion;
import dev.verbena.cli.support.LatencyHistogram;
import dev.verbena.cli.support.RdmaEndpoint;
import java.io.IOException;
import java.net.ProtocolException;

/** The client's half of one {@code perf} test. It has posted its receives by the time that it is built. */
abstract class LoadGenerator {
    final RdmaEndpoint endpoint;
    final Workload workload;
    final long size;
    final Payload payload;

    /** Stays empty unless this is a latency test. */
    final LatencyHistogram times;

    /** What this end offers to the server. */
    RemoteRegion memory = PerfHandshake.NO_MEMORY;

    /** What the server has offered. */
    RemoteRegion remote = PerfHandshake.NO_MEMORY;

    LoadGenerator(RdmaEndpoint endpoint, Workload workload) throws RdmaException {
        this.endpoint = endpoint;
        this.workload = workload;
        size = workload.size();
        payload = new Payload(endpoint, workload);
        times = new LatencyHistogram(workload.operation().legs());
    }

    final void onConnected(PerfHandshake answer) throws ProtocolException {
        remote = answer.memoryOf(
                switch (workload.operation()) {
                    case SEND -> 0;
                    case WRITE -> workload.buffers() * size;
                    case READ -> Payload.length(workload);
                });
    }

    /**
     * Moves at least one message, and more until a time. Does not allocate.
     *
     * @return how many; all of them have arrived
     */
    abstract long runUntil(long endNanos) throws IOException;
}
