package dev.verbena.cli.perf;

import dev.verbena.Addresses;
import dev.verbena.Device;
import dev.verbena.DeviceOptions;
import dev.verbena.cli.log.LogOptions;
import dev.verbena.cli.log.ServerLog;
import dev.verbena.cli.support.ByteSizes;
import dev.verbena.cli.support.HostAndPort;
import dev.verbena.cli.support.SecondProcess;
import dev.verbena.cli.support.Subcommand;
import dev.verbena.cli.support.ThreadPerClientServer;
import java.io.IOException;
import java.net.DatagramSocket;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/** {@code verbena perf}. */
@Command(
        name = "perf",
        customSynopsis = {
            "verbena perf [send|write|read] [--latency] [--size N] [--seconds N]",
            "                    [--batch N] [--verify] [--connect HOST] [OPTIONS]",
            "       verbena perf --listen ADDR [--log-level LEVEL] [OPTIONS]"
        },
        description = {
            "Measure throughput and latency between two processes.",
            "",
            "Without --listen or --connect it starts the second process itself, on loopback. Without a test it runs a"
                    + " short set of all of them. Rates count what has arrived, after a warm-up.",
            "",
            "  verbena perf",
            "  verbena perf send --size 64 --batch 64",
            "  verbena perf write --latency --connect 192.0.2.1",
            ""
        })
public final class PerfCommand extends Subcommand {
    private static final long SMALL = 64;
    private static final long LARGE = 1 << 20;
    private static final int SMALL_BATCH = 64;
    private static final double SECONDS_FOR_ONE = 3;
    private static final double SECONDS_IN_SET = 0.6;
    private static final double MIN_SECONDS = 0.001;
    private static final double MAX_SECONDS = 86_400;

    @Parameters(arity = "0..1", paramLabel = "TEST", description = "send, write or read.")
    private @Nullable PerfOperation operation;

    @Option(
            names = "--latency",
            description = "Time one message at a time: half a round trip for send and write, a whole one for read.")
    private boolean latency;

    @Option(
            names = "--size",
            paramLabel = "N",
            converter = ByteSizes.class,
            description = "Bytes in a message, up to 1GiB (default: 64 for send and for --latency, else 1MiB).")
    private @Nullable Long size;

    @Option(
            names = "--seconds",
            paramLabel = "TIME",
            description = "How long to measure each test (default: 3, or 0.6 in the short set).")
    private @Nullable Duration seconds;

    @Option(
            names = "--batch",
            paramLabel = "N",
            description = "Requests to post for each flush, up to " + Workload.MAX_BATCH + " (default: 1).")
    private @Nullable Integer batch;

    @Option(names = "--verify", description = "Change the content of every message, and check every byte.")
    private boolean verify;

    @Option(
            names = "--listen",
            paramLabel = "ADDR",
            description = "Serve tests until stopped; the client chooses them. Port 0 picks a port.")
    private @Nullable HostAndPort listen;

    @Option(
            names = "--connect",
            paramLabel = "HOST",
            description = "Test against this server (default port: " + PerfHandshake.PORT + ").")
    private @Nullable HostAndPort connect;

    @Option(names = SecondProcess.OPTION, hidden = true)
    private boolean secondProcess;

    @Mixin
    private LogOptions logOptions;

    @Override
    protected void run() throws IOException {
        if (listen != null && connect != null) {
            throw verbena.usageError("give --listen or --connect, not both");
        }
        if (listen == null) {
            logOptions.requireAbsent(verbena);
        }
        // A server checks its options too, so that one command line can serve for both ends, as with perftest.
        List<Workload> workloads = workloads();
        Duration duration = duration();
        if (listen != null) {
            serve(verbena.listenAddress(listen, PerfHandshake.PORT));
        } else if (connect != null) {
            InetSocketAddress server = verbena.peerAddress(connect, PerfHandshake.PORT);
            try (Device device = verbena.openDevice()) {
                measure(new PerfClient(device, server), workloads, duration);
            }
        } else {
            measureAlone(workloads, duration);
        }
    }

    private void measureAlone(List<Workload> workloads, Duration duration) throws IOException {
        InetSocketAddress local = verbena.listenAddress(HostAndPort.DEFAULT, 0);
        DeviceOptions here = verbena.chosenDevice();
        Map<String, String> there = Map.of();
        if (here.provider().equals("roce")) {
            // Both devices are on one address, and a third program may hold the usual port there.
            String port = String.valueOf(freeUdpPort(local.getAddress()));
            here = here.withSetting("roce.peerPort", port);
            // Wireshark knows RoCE by that port, though.
            here = verbena.pcap != null ? here : here.withSetting("roce.port", "0");
            there = Map.of("roce.port", port, "roce.address", local.getAddress().getHostAddress());
        }
        List<String> arguments = verbena.sharedArguments();
        arguments.addAll(0, List.of("perf", "--provider", here.provider(), "--listen", Addresses.format(local)));
        try (Device device = verbena.open(here);
                SecondProcess server = new SecondProcess(arguments, there, verbena.output)) {
            measure(new PerfClient(device, verbena.peerAddress(server.address(), 0)), workloads, duration);
        }
    }

    private static int freeUdpPort(InetAddress host) throws IOException {
        try (DatagramSocket probe = new DatagramSocket(0, host)) {
            return probe.getLocalPort();
        }
    }

    private List<Workload> workloads() {
        List<Workload> workloads = new ArrayList<>();
        if (operation != null) {
            workloads.add(
                    latency ? timed(operation) : bulk(operation, operation == PerfOperation.SEND ? SMALL : LARGE, 1));
        } else {
            for (PerfOperation each : PerfOperation.values()) {
                workloads.add(timed(each));
            }
            if (!latency) {
                workloads.add(bulk(PerfOperation.SEND, SMALL, 1));
                workloads.add(bulk(PerfOperation.SEND, SMALL, size == null || size < LARGE ? SMALL_BATCH : 1));
                for (PerfOperation each : PerfOperation.values()) {
                    workloads.add(bulk(each, LARGE, 1));
                }
            }
        }
        for (Workload workload : workloads) {
            workload.problem().ifPresent(problem -> {
                throw verbena.usageError(problem);
            });
        }
        return workloads.stream().distinct().toList();
    }

    private Workload timed(PerfOperation timed) {
        // In the short set, --batch is meant for the other tests.
        return new Workload(timed, true, size == null ? SMALL : size, latency && batch != null ? batch : 1, verify);
    }

    private Workload bulk(PerfOperation bulk, long defaultSize, int defaultBatch) {
        return new Workload(
                bulk, false, size == null ? defaultSize : size, batch == null ? defaultBatch : batch, verify);
    }

    private Duration duration() {
        double chosen = seconds != null
                ? seconds.getSeconds() + seconds.getNano() / 1e9
                : operation != null ? SECONDS_FOR_ONE : SECONDS_IN_SET;
        if (Double.isNaN(chosen) || chosen < MIN_SECONDS || chosen > MAX_SECONDS) {
            throw verbena.usageError("--seconds must be from " + MIN_SECONDS + " to " + (long) MAX_SECONDS);
        }
        return Duration.ofNanos(Math.round(chosen * 1e9));
    }

    private void serve(InetSocketAddress local) throws IOException {
        if (secondProcess) {
            // Its only reader is the first process, which has no use for times and levels.
            SecondProcess.stopWithParent();
            serve(local, verbena.output::log);
        } else {
            try (ServerLog log = logOptions.start(verbena)) {
                serve(local, log::advise);
            }
        }
    }

    private void serve(InetSocketAddress local, Consumer<String> adviser) throws IOException {
        try (Device device = verbena.openDevice()) {
            new ThreadPerClientServer(verbena.output, PerfService.MAX_CLIENTS, new PerfService(device))
                    .run(device, local, adviser);
        }
    }

    private void measure(PerfClient client, List<Workload> workloads, Duration duration) throws IOException {
        for (Workload workload : workloads) {
            Measurement measurement = client.run(workload, duration);
            if (verbena.json) {
                verbena.output.json(measurement::writeTo);
                continue;
            }
            if (workload.equals(workloads.getFirst())) {
                verbena.output.result(Measurement.HEADING);
            }
            verbena.output.result(measurement.toRow());
        }
    }
}
