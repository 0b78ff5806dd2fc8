package dev.verbena.cli.perf;

import dev.verbena.RdmaException;
import dev.verbena.cli.support.LatencyHistogram;
import dev.verbena.cli.support.RdmaEndpoint;
import java.io.IOException;

/** Reads a message from the server's memory. */
final class ReadLatencyLoad extends LatencyLoad {
    private final CreditReceiver credits;

    ReadLatencyLoad(RdmaEndpoint endpoint, Workload workload, LatencyHistogram times) throws RdmaException {
        super(endpoint, workload, times);
        credits = new CreditReceiver(endpoint);
    }

    @Override
    void exchange(long message) throws IOException {
        endpoint.sends.read(message + 1, inbox, 0, size, remote, payload.offset(message));
        endpoint.sends.flush();
        while (credits.finished() <= message) {
            endpoint.poll();
        }
    }

    /** The server sees no Read, and would take this client for dead without a mark now and then. */
    @Override
    void pause() throws IOException {
        credits.awaitArrival();
    }
}
