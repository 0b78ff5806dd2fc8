package dev.verbena.cli;

import dev.verbena.Access;
import dev.verbena.RdmaException;
import dev.verbena.Region;
import dev.verbena.RemoteRegion;
import java.io.IOException;
import org.jspecify.annotations.Nullable;

/** Takes a stream of Sends or Writes, or offers memory to Read. What one poll has used is reposted in one flush. */
final class Target implements Responder {
    private final Link link;
    private final Workload workload;
    private final long size;
    private final int buffers;
    private final Reporter reporter;
    private final Region data;
    private final RemoteRegion memory;
    private final Region inbox;
    private final long receiveSize;

    /** What is expected, if this end checks. */
    private final @Nullable Payload payload;

    Target(Link link, Workload workload) throws RdmaException {
        this.link = link;
        this.workload = workload;
        size = workload.size();
        buffers = workload.buffers();
        reporter = new Reporter(link, workload);
        Operation operation = workload.operation();
        // Unchecked Sends are all alike and share one buffer. It starts as they will leave it, so that no posted
        // receive changes.
        boolean holdsPayload = operation == Operation.READ || (operation == Operation.SEND && !workload.verify());
        data = holdsPayload ? new Payload(link, workload).region : link.allocate(buffers * size);
        payload = operation != Operation.READ && workload.verify() ? new Payload(link, workload) : null;
        memory = switch (operation) {
            case SEND -> PerfHandshake.NO_MEMORY;
            case WRITE -> link.share(data, Access.REMOTE_WRITE);
            case READ -> link.share(data, Access.REMOTE_READ);
        };
        inbox = operation == Operation.SEND ? data : link.allocate(link.receives.depth());
        receiveSize = operation == Operation.SEND ? size : 1;
        for (long slot = 0; slot < link.receives.depth(); slot++) {
            stageReceive(operation == Operation.SEND ? (slot % buffers) * size : slot);
        }
        link.receives.flush();
    }

    @Override
    public RemoteRegion memory() {
        return memory;
    }

    @Override
    public void onReceived(long offset, long length) {
        if (length == 0) {
            reporter.onMark();
        } else if (workload.operation() == Operation.SEND) {
            reporter.onMessage(length == size && isIntact(offset));
        } else {
            for (int written = 0; written < workload.batch(); written++) {
                reporter.onMessage(isIntact((reporter.arrived() % buffers) * size));
            }
        }
        stageReceive(offset);
    }

    private boolean isIntact(long offset) {
        return payload == null || payload.matches(reporter.arrived(), data, offset);
    }

    private void stageReceive(long offset) {
        link.receives.receive(offset, inbox, offset, receiveSize);
    }

    @Override
    public void respond() {
        link.receives.flush();
        reporter.flush();
    }

    @Override
    public void finish() throws IOException {
        if (reporter.isDamaged()) {
            throw Payload.damaged(reporter.arrived(), link);
        }
    }
}
