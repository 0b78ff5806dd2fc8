package dev.verbena.cli.perf;

import dev.verbena.RdmaException;
import dev.verbena.Region;
import dev.verbena.SendQueue;
import dev.verbena.StagedSend;
import dev.verbena.cli.support.RdmaEndpoint;
import java.io.IOException;

/** Keeps a window of Sends, Writes or Reads in flight. Only the last request of a batch is signalled. */
final class BandwidthLoad extends LoadGenerator {
    /** Polling costs a system call, but a device that is left unpolled for long wakes a thread of its own. */
    private static final int MAX_FLUSHES_PER_POLL = 16;

    private static final long BYTES_PER_POLL = 256 << 10;

    private final SendQueue sends;
    private final PerfOperation operation;
    private final int batch;
    private final int window;
    private final int buffers;
    private final int flushesPerPoll;
    private final CreditReceiver credits;
    private final Region landing;
    private long posted;
    private long checked;

    BandwidthLoad(RdmaEndpoint endpoint, Workload workload) throws RdmaException {
        super(endpoint, workload);
        sends = endpoint.sends;
        operation = workload.operation();
        batch = workload.batch();
        window = workload.window();
        buffers = workload.buffers();
        flushesPerPoll = Math.clamp(BYTES_PER_POLL / (size * batch), 1, MAX_FLUSHES_PER_POLL);
        credits = new CreditReceiver(endpoint);
        // Reads that are not verified all use the payload buffer as their sink.
        landing = operation == PerfOperation.READ && workload.verify()
                ? endpoint.allocate(buffers * size)
                : payload.region;
    }

    @Override
    long runUntil(long endNanos) throws IOException {
        long first = posted;
        do {
            turn();
        } while (posted == first || System.nanoTime() - endNanos < 0);
        while (endpoint.finished() < posted) {
            poll();
        }
        credits.awaitArrival();
        if (workload.usesCredits() && credits.arrived != posted) {
            throw new IOException(endpoint + " counted " + credits.arrived + " of " + posted
                    + " messages; suspect the device or the path");
        }
        return posted - first;
    }

    private void turn() throws IOException {
        long limit = window + (workload.usesCredits() ? credits.arrived : endpoint.finished());
        for (int flush = 0; flush < flushesPerPoll && posted + batch <= limit && sends.available() > batch; flush++) {
            postBatch();
        }
        poll();
    }

    private void postBatch() {
        for (int left = batch - 1; left > 0; left--) {
            stage(posted++).unsignalled();
        }
        stage(posted++);
        if (operation == PerfOperation.WRITE && workload.verify()) {
            // One byte tells the server that there is a batch to check.
            sends.send(CreditReceiver.CONTROL, payload.region, 0, 1);
        }
        sends.flush();
    }

    private StagedSend stage(long message) {
        long from = payload.offset(message);
        return switch (operation) {
            case SEND -> sends.send(message + 1, payload.region, from, size);
            case WRITE -> sends.write(message + 1, payload.region, from, size, remote, bufferOf(message));
            case READ -> sends.read(message + 1, landing, bufferOf(message), size, remote, from);
        };
    }

    private long bufferOf(long message) {
        return buffers == 1 ? 0 : (message % buffers) * size;
    }

    private void poll() throws IOException {
        endpoint.poll();
        if (operation == PerfOperation.READ && workload.verify()) {
            for (; checked < endpoint.finished(); checked++) {
                if (!payload.matches(checked, landing, bufferOf(checked))) {
                    throw Payload.damaged(checked, endpoint);
                }
            }
        }
    }
}
