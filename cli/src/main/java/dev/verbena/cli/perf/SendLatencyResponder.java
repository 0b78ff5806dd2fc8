package dev.verbena.cli.perf;

import dev.verbena.RdmaException;
import dev.verbena.Region;
import dev.verbena.cli.support.RdmaEndpoint;

/**
 * Sends each message back from where it landed. Messages that differ take turns in two buffers, because the next may land
 * while the answer is still posted.
 */
final class SendLatencyResponder extends PerfResponder {
    private static final long NOTHING = -1;

    private final Region buffer;
    private final int buffers;
    private long posted;
    private long waitingOffset;
    private long waitingLength = NOTHING;

    SendLatencyResponder(RdmaEndpoint endpoint, Workload workload) throws RdmaException {
        super(endpoint, workload);
        buffers = workload.verify() ? 2 : 1;
        buffer = endpoint.allocate(buffers * size);
        postReceives();
    }

    @Override
    public void onReceived(long offset, long length) {
        waitingOffset = offset;
        waitingLength = length;
    }

    @Override
    void respond() {
        if (waitingLength != NOTHING && endpoint.sends.available() > 0) {
            endpoint.sends.send(0, buffer, waitingOffset, waitingLength);
            endpoint.sends.flush();
            waitingLength = NOTHING;
            postReceives();
        }
    }

    /** A spare receive is always posted, so reposting can wait until the answer is on its way. */
    private void postReceives() {
        while (endpoint.receives.available() > 0) {
            long offset = (posted++ % buffers) * size;
            endpoint.receives.receive(offset, buffer, offset, size);
        }
        endpoint.receives.flush();
    }
}
