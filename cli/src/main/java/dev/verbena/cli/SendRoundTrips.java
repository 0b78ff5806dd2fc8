package dev.verbena.cli;

import dev.verbena.RdmaException;
import java.io.IOException;

/** Sends a message, which a {@link SendEcho} sends back. */
final class SendRoundTrips extends RoundTrips implements Link.Handler {
    private long received;

    SendRoundTrips(Link link, Workload workload, Latencies times) throws RdmaException {
        super(link, workload, times);
        link.setHandler(this);
        postReceive();
    }

    @Override
    void exchange(long message) throws IOException {
        link.sends.send(0, payload.region, payload.offset(message), size);
        link.sends.flush();
        // This one is for the next answer, and is posted while the message travels.
        postReceive();
        while (received <= message) {
            link.poll();
        }
    }

    @Override
    public void onReceived(long id, long length) throws IOException {
        if (length != size) {
            throw Payload.damaged(received, link);
        }
        received++;
    }

    private void postReceive() {
        link.receives.receive(0, inbox, 0, size);
        link.receives.flush();
    }
}
