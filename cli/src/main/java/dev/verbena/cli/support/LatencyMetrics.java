package dev.verbena.cli.support;

import io.prometheus.metrics.core.datapoints.DistributionDataPoint;
import io.prometheus.metrics.core.metrics.Histogram;
import io.prometheus.metrics.model.registry.PrometheusRegistry;
import io.prometheus.metrics.model.snapshots.Unit;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.ObjLongConsumer;

/** Keeps a server's latencies as a histogram. That of {@code calls.v3_read} gets the label {@code kind="v3_read"}. Thread-safe. */
final class LatencyMetrics implements ObjLongConsumer<String> {
    /** In seconds, from a cached read to a disk that hangs. */
    private static final double[] BOUNDS = {
        1e-5, 2.5e-5, 5e-5, 1e-4, 2.5e-4, 5e-4, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 30
    };

    private final Histogram histogram;
    private final Map<String, DistributionDataPoint> byCounter = new ConcurrentHashMap<>();

    LatencyMetrics(String name, String help, PrometheusRegistry registry) {
        histogram = Histogram.builder()
                .name(name)
                .help(help)
                .unit(Unit.SECONDS)
                .labelNames("kind")
                .classicOnly()
                .classicUpperBounds(BOUNDS)
                .withoutExemplars()
                .register(registry);
    }

    @Override
    public void accept(String counter, long nanos) {
        byCounter
                .computeIfAbsent(counter, name -> histogram.labelValues(name.substring(name.indexOf('.') + 1)))
                .observe(Unit.nanosToSeconds(nanos));
    }
}
