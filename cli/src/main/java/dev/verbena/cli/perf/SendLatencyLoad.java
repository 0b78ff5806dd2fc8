package dev.verbena.cli.perf;

import dev.verbena.RdmaException;
import dev.verbena.cli.support.LatencyHistogram;
import dev.verbena.cli.support.RdmaEndpoint;
import java.io.IOException;

/** Sends a message, which a {@link SendLatencyResponder} sends back. */
final class SendLatencyLoad extends LatencyLoad implements RdmaEndpoint.Handler {
    private long received;

    SendLatencyLoad(RdmaEndpoint endpoint, Workload workload, LatencyHistogram times) throws RdmaException {
        super(endpoint, workload, times);
        endpoint.setHandler(this);
        postReceive();
    }

    @Override
    void exchange(long message) throws IOException {
        endpoint.sends.send(0, payload.region, payload.offset(message), size);
        endpoint.sends.flush();
        // This one is for the next answer, and is posted while the message travels.
        postReceive();
        while (received <= message) {
            endpoint.poll();
        }
    }

    @Override
    public void onReceived(long id, long length) throws IOException {
        if (length != size) {
            throw Payload.damaged(received, endpoint);
        }
        received++;
    }

    private void postReceive() {
        endpoint.receives.receive(0, inbox, 0, size);
        endpoint.receives.flush();
    }
}
