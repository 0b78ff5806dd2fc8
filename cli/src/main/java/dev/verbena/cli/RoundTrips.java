package dev.verbena.cli;

import dev.verbena.RdmaException;
import dev.verbena.Region;
import java.io.IOException;

/** A latency test: one message at a time, which comes back to the client to be timed and checked. */
abstract class RoundTrips implements Load {
    final Link link;
    final Workload workload;
    final long size;
    final Payload payload;
    final Region inbox;

    private final Latencies times;
    private long round;

    RoundTrips(Link link, Workload workload, Latencies times) throws RdmaException {
        this.link = link;
        this.workload = workload;
        this.times = times;
        size = workload.size();
        payload = new Payload(link, workload);
        inbox = link.allocate(size);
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
    public final long runUntil(long endNanos) throws IOException {
        long first = round;
        long finished;
        do {
            finished = timeOne();
        } while (finished - endNanos < 0);
        pause();
        return round - first;
    }

    private long timeOne() throws IOException {
        link.makeRoom();
        prepare(round);
        long started = System.nanoTime();
        exchange(round);
        long finished = System.nanoTime();
        times.record(finished - started);
        if (workload.verify() && !isIntact(round)) {
            throw Payload.damaged(round, link);
        }
        round++;
        return finished;
    }
}
