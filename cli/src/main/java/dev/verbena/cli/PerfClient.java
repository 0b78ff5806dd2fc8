package dev.verbena.cli;

import dev.verbena.ConnectParameters;
import dev.verbena.Device;
import dev.verbena.PeerInfo;
import dev.verbena.RdmaException;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.ProtocolException;
import java.time.Duration;
import java.util.concurrent.TimeUnit;

/** Runs {@code perf} tests against a server, each on a connection of its own: first a warm-up, then the measurement. */
final class PerfClient {
    private static final long MAX_WARM_UP_NANOS = TimeUnit.SECONDS.toNanos(2);

    /** Each lap ends with all its messages arrived. That shows the server that the client lives. */
    private static final long MAX_LAP_NANOS = TimeUnit.MILLISECONDS.toNanos(250);

    /** Many laps, so that the compiler has seen how one ends before the measurement begins. */
    private static final long WARM_UP_LAPS = 50;

    private static final int MIN_SEND_DEPTH = 16;

    private final Device device;
    private final InetSocketAddress server;

    /** A server that has answered once may be paused between two tests, as it may be during one. */
    private boolean hasAnswered;

    PerfClient(Device device, InetSocketAddress server) {
        this.device = device;
        this.server = server;
    }

    Measurement run(Workload workload, Duration duration) throws IOException {
        // Beyond the window there is room for a mark, and for the Send that follows a batch of checked Writes.
        int sendDepth = Math.max(MIN_SEND_DEPTH, workload.window() + 2);
        try (Link link = new Link(device, sendDepth, Reporter.MAX_UNREAD, workload.stallLimit())) {
            Latencies times = new Latencies(workload.operation().legs());
            Load load = load(link, workload, times);
            connect(link, workload, load);

            try {
                return measure(load, workload, duration, times);
            } catch (IOException | RuntimeException e) {
                // An orderly end tells the server that the test is done.
                link.abort();
                throw e;
            }
        }
    }

    private static Measurement measure(Load load, Workload workload, Duration duration, Latencies times)
            throws IOException {
        long warmUp = Math.min(duration.toNanos(), MAX_WARM_UP_NANOS);
        runLaps(load, warmUp, warmUp / WARM_UP_LAPS);
        times.clear();
        long start = System.nanoTime();
        long messages = runLaps(load, duration.toNanos(), MAX_LAP_NANOS);
        return new Measurement(workload, messages, Duration.ofNanos(System.nanoTime() - start), times);
    }

    private static Load load(Link link, Workload workload, Latencies times) throws RdmaException {
        if (!workload.latency()) {
            return new BulkLoad(link, workload);
        }
        return switch (workload.operation()) {
            case SEND -> new SendRoundTrips(link, workload, times);
            case WRITE -> new WriteRoundTrips(link, workload, times);
            case READ -> new ReadRoundTrips(link, workload, times);
        };
    }

    private void connect(Link link, Workload workload, Load load) throws IOException {
        PerfHandshake offer = new PerfHandshake(workload, load.memory());
        ConnectParameters parameters = offer.parameters(device);
        PeerInfo peer = device.connectionManager()
                .connect(link.queuePair, server, hasAnswered ? parameters.withTimeout(Link.stallLimit()) : parameters);
        hasAnswered = true;
        try {
            load.onConnected(PerfHandshake.decode(peer.privateData()));
        } catch (ProtocolException e) {
            throw new IOException("cannot test against " + peer + ": " + e.getMessage(), e);
        }
    }

    private static long runLaps(Load load, long nanos, long lapNanos) throws IOException {
        long messages = 0;
        long now = System.nanoTime();
        long end = now + nanos;
        do {
            messages += load.runUntil(now + Math.min(lapNanos, end - now));
            now = System.nanoTime();
        } while (now - end < 0);
        return messages;
    }
}
