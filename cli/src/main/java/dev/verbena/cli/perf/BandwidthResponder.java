package dev.verbena.cli.perf;

import dev.verbena.Access;
import dev.verbena.RdmaException;
import dev.verbena.Region;
import dev.verbena.cli.support.RdmaEndpoint;
import java.io.IOException;
import org.jspecify.annotations.Nullable;

/**
 * The server's half of a bandwidth test: takes a stream of Sends or Writes, or offers memory to Read. The receives that
 * one poll has consumed are reposted in one flush.
 */
final class BandwidthResponder extends PerfResponder {
    private final Workload workload;
    private final int buffers;
    private final CreditReporter reporter;
    private final Region data;
    private final Region inbox;
    private final long receiveSize;

    /** What is expected, if this end checks. */
    private final @Nullable Payload payload;

    BandwidthResponder(RdmaEndpoint endpoint, Workload workload) throws RdmaException {
        super(endpoint, workload);
        this.workload = workload;
        buffers = workload.buffers();
        reporter = new CreditReporter(endpoint, workload);
        PerfOperation operation = workload.operation();
        // Unchecked Sends all have the same content and share one buffer. It is filled with that content first, so that
        // no posted receive buffer changes.
        boolean holdsPayload =
                operation == PerfOperation.READ || (operation == PerfOperation.SEND && !workload.verify());
        data = holdsPayload ? new Payload(endpoint, workload).region : endpoint.allocate(buffers * size);
        payload = operation != PerfOperation.READ && workload.verify() ? new Payload(endpoint, workload) : null;
        memory = switch (operation) {
            case SEND -> PerfHandshake.NO_MEMORY;
            case WRITE -> endpoint.share(data, Access.REMOTE_WRITE);
            case READ -> endpoint.share(data, Access.REMOTE_READ);
        };
        inbox = operation == PerfOperation.SEND ? data : endpoint.allocate(endpoint.receives.depth());
        receiveSize = operation == PerfOperation.SEND ? size : 1;
        for (long slot = 0; slot < endpoint.receives.depth(); slot++) {
            stageReceive(operation == PerfOperation.SEND ? (slot % buffers) * size : slot);
        }
        endpoint.receives.flush();
    }

    @Override
    public void onReceived(long offset, long length) {
        if (length == 0) {
            reporter.onMark();
        } else if (workload.operation() == PerfOperation.SEND) {
            reporter.onMessage(length == size && isIntact(offset));
        } else {
            for (int written = 0; written < workload.batch(); written++) {
                reporter.onMessage(isIntact((reporter.arrived % buffers) * size));
            }
        }
        stageReceive(offset);
    }

    private boolean isIntact(long offset) {
        return payload == null || payload.matches(reporter.arrived, data, offset);
    }

    private void stageReceive(long offset) {
        endpoint.receives.receive(offset, inbox, offset, receiveSize);
    }

    @Override
    void respond() {
        endpoint.receives.flush();
        reporter.flush();
    }

    @Override
    void finish() throws IOException {
        if (reporter.damaged) {
            throw Payload.damaged(reporter.arrived, endpoint);
        }
    }
}
