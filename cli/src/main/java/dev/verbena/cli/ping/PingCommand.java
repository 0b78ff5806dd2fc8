package dev.verbena.cli.ping;

import dev.verbena.Addresses;
import dev.verbena.Device;
import dev.verbena.cli.log.LogOptions;
import dev.verbena.cli.log.ServerLog;
import dev.verbena.cli.support.ByteSizes;
import dev.verbena.cli.support.HostAndPort;
import dev.verbena.cli.support.LatencyHistogram;
import dev.verbena.cli.support.Subcommand;
import dev.verbena.cli.support.ThreadPerClientServer;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.Locale;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/** {@code verbena ping}. */
@Command(
        name = "ping",
        customSynopsis = {
            "verbena ping HOST [--count N] [--size N] [OPTIONS]",
            "       verbena ping --listen ADDR [--size N] [--log-level LEVEL] [OPTIONS]"
        },
        description = {
            "Check that RDMA works between two processes.",
            "",
            "In each ping the server Reads a text from the client's memory and Writes it back, and the client checks"
                    + " every byte. This is the protocol of Linux's rping, which can be either end.",
            "",
            "  verbena ping --listen 127.0.0.1",
            "  verbena ping 127.0.0.1 --count 100 --size 4k",
            ""
        })
public final class PingCommand extends Subcommand {
    private static final long DEFAULT_COUNT = 10;
    private static final long DEFAULT_SIZE = 64;
    private static final long MAX_SIZE = 16 << 20;

    @Parameters(
            arity = "0..1",
            paramLabel = "HOST",
            description = "The server (default port: " + PingChannel.PORT + ").")
    private @Nullable HostAndPort host;

    @Option(names = "--listen", paramLabel = "ADDR", description = "Serve pings until stopped. Port 0 picks a port.")
    private @Nullable HostAndPort listen;

    @Option(
            names = "--count",
            paramLabel = "N",
            description = "Pings to send; 0 is until stopped (default: " + DEFAULT_COUNT + ").")
    private @Nullable Long count;

    @Option(
            names = "--size",
            paramLabel = "N",
            converter = ByteSizes.class,
            description = "Bytes in a ping, up to 16MiB (default: " + DEFAULT_SIZE + "). With --listen, the largest"
                    + " ping to serve (default: 16MiB).")
    private @Nullable Long size;

    @Mixin
    private LogOptions logOptions;

    @Override
    protected void run() throws IOException {
        if (size != null && (size < 1 || size > MAX_SIZE)) {
            throw verbena.usageError("--size must be from 1 B to " + ByteSizes.format(MAX_SIZE));
        }
        if (count != null && count < 0) {
            throw verbena.usageError("--count must be 0 or more");
        }
        if (host != null && listen == null) {
            logOptions.requireAbsent(verbena);
            ping(verbena.peerAddress(host, PingChannel.PORT));
        } else if (listen == null || host != null) {
            throw verbena.usageError("give either a HOST to ping or --listen ADDR");
        } else if (count != null) {
            throw verbena.usageError("--count is for the client; a server runs until it is stopped");
        } else {
            serve(verbena.listenAddress(listen, PingChannel.PORT));
        }
    }

    private void serve(InetSocketAddress local) throws IOException {
        try (ServerLog log = logOptions.start(verbena);
                Device device = verbena.openDevice()) {
            PingService service = new PingService(device, size == null ? MAX_SIZE : size);
            new ThreadPerClientServer(verbena.output, PingService.MAX_CLIENTS, service).run(device, local, log::advise);
        }
    }

    private void ping(InetSocketAddress server) throws IOException {
        long bytes = size == null ? DEFAULT_SIZE : size;
        long pings = count == null ? DEFAULT_COUNT : count == 0 ? Long.MAX_VALUE : count;
        try (Device device = verbena.openDevice()) {
            report(Addresses.format(server), bytes, PingClient.run(device, server, bytes, pings));
        }
    }

    private void report(String server, long bytes, LatencyHistogram times) throws IOException {
        if (verbena.json) {
            verbena.output.json(json -> {
                json.writeStringField("peer", server);
                json.writeNumberField("count", times.count());
                json.writeNumberField("size", bytes);
                json.writeBooleanField("verified", true);
                times.writeTo(json);
            });
        } else {
            verbena.output.result(String.format(
                    Locale.ROOT,
                    "%d %s of %d bytes to %s, data checked: min %.1f, median %.1f, max %.1f us",
                    times.count(),
                    times.count() == 1 ? "ping" : "pings",
                    bytes,
                    server,
                    times.microsAt(0),
                    times.microsAt(50),
                    times.microsAt(100)));
        }
    }
}
