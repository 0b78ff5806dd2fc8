package dev.verbena.cli.perf;

import dev.verbena.RdmaException;
import dev.verbena.Region;
import dev.verbena.cli.support.LatencyHistogram;
import dev.verbena.cli.support.RdmaEndpoint;
import java.io.IOException;

/** A latency test: one message at a time, which comes back to the client to be timed and checked. */
abstract class LatencyLoad extends LoadGenerator {
    final Region inbox;

    private final LatencyHistogram times;
    private long round;

    LatencyLoad(RdmaEndpoint endpoint, Workload workload, LatencyHistogram times) throws RdmaException {
        super(endpoint, workload);
        this.times = times;
        inbox = endpoint.allocate(size);
    }

    /** Runs before the clock starts. */
    void prepare(long message) throws IOException {}

    /** Posts one request, and polls until the answer is in the inbox. */
    abstract void exchange(long message) throws IOException;

    boolean isIntact(long message) throws IOException {
        return payload.matches(message, inbox, 0);
    }

    /** Runs after the last round trip of a run. */
    void pause() throws IOException {}

    @Override
    final long runUntil(long endNanos) throws IOException {
        long first = round;
        long finished;
        do {
            finished = timeOne();
        } while (finished - endNanos < 0);
        pause();
        return round - first;
    }

    private long timeOne() throws IOException {
        endpoint.makeRoom();
        prepare(round);
        long started = System.nanoTime();
        exchange(round);
        long finished = System.nanoTime();
        times.record(finished - started);
        if (workload.verify() && !isIntact(round)) {
            throw Payload.damaged(round, endpoint);
        }
        round++;
        return finished;
    }
}
