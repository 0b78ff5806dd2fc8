package dev.verbena.cli;

import dev.verbena.RdmaException;
import dev.verbena.RemoteRegion;
import java.io.IOException;
import java.net.ProtocolException;

/** Reads a message from the server's memory. */
final class ReadRoundTrips extends RoundTrips {
    private final Reports reports;
    private RemoteRegion remote = PerfHandshake.NO_MEMORY;

    ReadRoundTrips(Link link, Workload workload, Latencies times) throws RdmaException {
        super(link, workload, times);
        reports = new Reports(link);
    }

    @Override
    public void onConnected(PerfHandshake answer) throws ProtocolException {
        remote = answer.memoryOf(Payload.length(workload));
    }

    @Override
    void exchange(long message) throws IOException {
        link.sends.read(message + 1, inbox, 0, size, remote, payload.offset(message));
        link.sends.flush();
        while (reports.finished() <= message) {
            link.poll();
        }
    }

    /** The server sees no Read, and would take this client for dead without a mark now and then. */
    @Override
    void pause() throws IOException {
        reports.awaitArrival();
    }
}
