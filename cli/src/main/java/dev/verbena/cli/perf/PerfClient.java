package dev.verbena.cli.perf;

import dev.verbena.ConnectParameters;
import dev.verbena.Device;
import dev.verbena.PeerInfo;
import dev.verbena.RdmaException;
import dev.verbena.cli.support.RdmaEndpoint;
import java.io.IOException;
import java.lang.management.CompilationMXBean;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.net.InetSocketAddress;
import java.net.ProtocolException;
import java.time.Duration;
import java.util.concurrent.TimeUnit;

/** Runs {@code perf} tests against a server, each on a connection of its own: first a warm-up, then the measurement. */
final class PerfClient {
    /** One round of the warm-up. */
    private static final long WARM_UP_NANOS = TimeUnit.MILLISECONDS.toNanos(300);

    private static final int MAX_WARM_UP_ROUNDS = 12;

    /** A compiler that works for one part in so many counts as idle. */
    private static final int IDLE_SHARE = 20;

    /** A rate that changes by one part in so many counts as steady, and a thread that is off its core for as little has it to itself. */
    private static final int STEADY_SHARE = 10;

    /**
     * The longest run of the load generator. Each run ends with all its messages delivered, which shows the
     * server that the client is alive.
     */
    private static final long MAX_RUN_NANOS = TimeUnit.MILLISECONDS.toNanos(250);

    /** The warm-up has many runs, so that the JIT compiler has seen how a run ends before the measurement begins. */
    private static final long WARM_UP_RUNS = 25;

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
        try (RdmaEndpoint endpoint =
                new RdmaEndpoint(device, sendDepth, CreditReporter.MAX_UNREAD, workload.stallLimit())) {
            LoadGenerator load = load(endpoint, workload);
            connect(endpoint, workload, load);
            try {
                warmUp(load, Math.min(duration.toNanos(), WARM_UP_NANOS));
                load.times.clear();
                long start = System.nanoTime();
                long messages = runRepeatedly(load, duration.toNanos(), MAX_RUN_NANOS);
                return new Measurement(
                        workload,
                        endpoint.queuePair.path(),
                        messages,
                        Duration.ofNanos(System.nanoTime() - start),
                        load.times);
            } catch (IOException | RuntimeException e) {
                // An orderly end tells the server that the test is done.
                endpoint.queuePair.abort();
                throw e;
            }
        }
    }

    /**
     * Runs rounds until the JIT compilers have finished. Each needs a core, and on a machine with two, the ends then share the other. The server's
     * compiler shows only in its effects: this thread loses its core, or the rate still changes.
     */
    private static void warmUp(LoadGenerator load, long roundNanos) throws IOException {
        long before = 0;
        for (int round = 0; round < MAX_WARM_UP_ROUNDS; round++) {
            long compiling = -compilationNanos();
            long offCore = -offCoreNanos();
            long messages = runRepeatedly(load, roundNanos, roundNanos / WARM_UP_RUNS);
            compiling += compilationNanos();
            offCore += offCoreNanos();
            if (compiling <= roundNanos / IDLE_SHARE
                    && offCore <= roundNanos / STEADY_SHARE
                    && Math.abs(messages - before) <= messages / STEADY_SHARE) {
                return;
            }
            before = messages;
        }
    }

    private static long compilationNanos() {
        CompilationMXBean compiler = ManagementFactory.getCompilationMXBean();
        return compiler == null ? 0 : TimeUnit.MILLISECONDS.toNanos(compiler.getTotalCompilationTime());
    }

    /** Rises while this thread is not running. On a single core that is no sign of anything. */
    private static long offCoreNanos() {
        ThreadMXBean threads = ManagementFactory.getThreadMXBean();
        return Runtime.getRuntime().availableProcessors() > 1 && threads.isCurrentThreadCpuTimeSupported()
                ? System.nanoTime() - threads.getCurrentThreadCpuTime()
                : 0;
    }

    private static LoadGenerator load(RdmaEndpoint endpoint, Workload workload) throws RdmaException {
        if (!workload.latency()) {
            return new BandwidthLoad(endpoint, workload);
        }
        return switch (workload.operation()) {
            case SEND -> new LatencyLoad.Sends(endpoint, workload);
            case WRITE -> new LatencyLoad.Writes(endpoint, workload);
            case READ -> new LatencyLoad.Reads(endpoint, workload);
        };
    }

    private void connect(RdmaEndpoint endpoint, Workload workload, LoadGenerator load) throws IOException {
        ConnectParameters offer = new PerfHandshake(workload, load.memory).parameters(device);
        offer = hasAnswered ? offer.withTimeout(RdmaEndpoint.stallLimit()) : offer;
        PeerInfo peer = device.connectionManager().connect(endpoint.queuePair, server, offer);
        hasAnswered = true;
        try {
            load.onConnected(PerfHandshake.decode(peer.privateData()));
        } catch (ProtocolException e) {
            throw new IOException("cannot test against " + peer + ": " + e.getMessage(), e);
        }
    }

    private static long runRepeatedly(LoadGenerator load, long nanos, long runNanos) throws IOException {
        long messages = 0;
        long now = System.nanoTime();
        long end = now + nanos;
        do {
            messages += load.runUntil(now + Math.min(runNanos, end - now));
            now = System.nanoTime();
        } while (now - end < 0);
        return messages;
    }
}
