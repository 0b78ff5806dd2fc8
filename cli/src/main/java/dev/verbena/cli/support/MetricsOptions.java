package dev.verbena.cli.support;

import static java.util.Objects.requireNonNull;

import dev.verbena.Addresses;
import dev.verbena.Device;
import io.prometheus.metrics.exporter.httpserver.HTTPServer;
import io.prometheus.metrics.instrumentation.jvm.JvmMetrics;
import io.prometheus.metrics.model.registry.MultiCollector;
import io.prometheus.metrics.model.registry.PrometheusRegistry;
import io.prometheus.metrics.model.snapshots.CounterSnapshot;
import io.prometheus.metrics.model.snapshots.CounterSnapshot.CounterDataPointSnapshot;
import io.prometheus.metrics.model.snapshots.GaugeSnapshot;
import io.prometheus.metrics.model.snapshots.GaugeSnapshot.GaugeDataPointSnapshot;
import io.prometheus.metrics.model.snapshots.Labels;
import io.prometheus.metrics.model.snapshots.MetricSnapshot;
import io.prometheus.metrics.model.snapshots.MetricSnapshots;
import java.io.Closeable;
import java.io.IOException;
import java.io.InputStream;
import java.net.BindException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.HashMap;
import java.util.Map;
import java.util.Properties;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Consumer;
import java.util.function.ObjLongConsumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/**
 * The option {@code --metrics}, which serves counters to Prometheus. The counter {@code calls.read} of {@code nfs} becomes {@code
 * verbena_nfs_calls_total{kind="read"}}, and {@code send.bytes} of {@code device} becomes {@code verbena_device_send_bytes_total}. One whose name ends in {@code open} or {@code known} is a gauge.
 */
public final class MetricsOptions {
    static final int PORT = 9400;

    /** The groups whose members have one unit, and so can be summed. */
    private static final Set<String> FAMILIES =
            Set.of("calls", "commands", "connections_accepted", "dropped", "ended", "errors", "failed");

    @Option(
            names = "--metrics",
            paramLabel = "ADDR",
            description = "Serve Prometheus metrics at /metrics (default port: " + PORT + ").")
    private @Nullable HostAndPort address;

    private final Properties helpTexts = new Properties();

    /**
     * Starts the server, or returns null if {@code --metrics} was not given.
     *
     * @param latencies installs an observer of latencies, or is null if there are none to observe
     * @param adviser is told where the metrics are
     */
    public @Nullable Closeable start(
            GlobalOptions verbena,
            String name,
            Supplier<Map<String, Long>> counters,
            @Nullable Consumer<ObjLongConsumer<String>> latencies,
            Device device,
            Consumer<String> adviser)
            throws IOException {
        if (address == null) {
            return null;
        }
        InetSocketAddress local = listenAddress(verbena, address);
        // The JDK's server has neither limit by default.
        System.getProperties().putIfAbsent("sun.net.httpserver.maxReqTime", "10");
        System.getProperties().putIfAbsent("jdk.httpserver.maxConnections", "64");
        try (InputStream in = requireNonNull(MetricsOptions.class.getResourceAsStream("metrics.properties"))) {
            helpTexts.load(in);
        }
        PrometheusRegistry registry = new PrometheusRegistry();
        JvmMetrics.builder().register(registry);
        if (latencies != null) {
            String histogram = "verbena_" + name + "_request_duration_seconds";
            latencies.accept(new LatencyMetrics(histogram, helpOf(histogram), registry));
        }
        registry.register((MultiCollector) () -> snapshot("verbena_" + name + '_', counters.get()));
        registry.register((MultiCollector) () -> snapshot("verbena_device_", device.counters()));
        try {
            HTTPServer server = HTTPServer.builder()
                    .inetAddress(local.getAddress())
                    .port(local.getPort())
                    .registry(registry)
                    .buildAndStart();
            InetSocketAddress bound = new InetSocketAddress(local.getAddress(), server.getPort());
            adviser.accept("metrics at http://" + Addresses.format(bound) + "/metrics");
            return server;
        } catch (IOException e) {
            String remedy = e instanceof BindException ? "; choose another --metrics" : "";
            throw new IOException(
                    "cannot serve metrics on " + Addresses.format(local) + ": " + e.getMessage() + remedy, e);
        }
    }

    /** Loopback may be named beside any {@code --bind}, so that the counters need not be open to that network. */
    private static InetSocketAddress listenAddress(GlobalOptions verbena, HostAndPort address) throws IOException {
        InetSocketAddress local = verbena.listenAddress(address, PORT);
        InetAddress bound = verbena.boundAddress();
        InetAddress host = local.getAddress();
        if (bound != null && !bound.isAnyLocalAddress() && !host.equals(bound) && !host.isLoopbackAddress()) {
            throw verbena.usageError("--metrics names " + Addresses.format(host) + ", and --bind allows only "
                    + Addresses.format(bound) + "; give --metrics that address, loopback, or a port alone");
        }
        return local;
    }

    /** A provider from elsewhere may have counters that we do not know. */
    private String helpOf(String metric) {
        return helpTexts.getProperty(metric.substring("verbena_".length()), "Undocumented.");
    }

    private MetricSnapshots snapshot(String prefix, Map<String, Long> counters) {
        Map<String, Map<Labels, Long>> families = new TreeMap<>();
        counters.forEach((name, value) -> {
            String[] parts = name.split("\\.", 2);
            boolean isKind = parts.length == 2 && FAMILIES.contains(parts[0]);
            families.computeIfAbsent(prefix + (isKind ? parts[0] : name.replace('.', '_')), _ -> new HashMap<>())
                    .put(isKind ? Labels.of("kind", parts[1]) : Labels.EMPTY, value);
        });
        return new MetricSnapshots(families.entrySet().stream()
                .map(family -> family(family.getKey(), family.getValue()))
                .toList());
    }

    private MetricSnapshot family(String name, Map<Labels, Long> values) {
        if (name.endsWith("open") || name.endsWith("known")) {
            GaugeSnapshot.Builder gauge = GaugeSnapshot.builder().name(name).help(helpOf(name));
            values.forEach(
                    (labels, value) -> gauge.dataPoint(new GaugeDataPointSnapshot(value.doubleValue(), labels, null)));
            return gauge.build();
        }
        CounterSnapshot.Builder counter = CounterSnapshot.builder().name(name).help(helpOf(name));
        values.forEach((labels, value) ->
                counter.dataPoint(new CounterDataPointSnapshot(value.doubleValue(), labels, null, 0)));
        return counter.build();
    }
}
