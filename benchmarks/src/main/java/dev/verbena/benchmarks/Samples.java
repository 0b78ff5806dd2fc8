package dev.verbena.benchmarks;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** Takes measurements in interleaved rounds, so that a drifting machine treats all alike. */
final class Samples {
    private final Map<Measurement, List<Double>> values = new LinkedHashMap<>();

    Samples(List<Measurement> measurements, int rounds) throws IOException {
        measurements.forEach(measurement -> values.putIfAbsent(measurement, new ArrayList<>()));
        for (int round = 1; round <= rounds; round++) {
            for (var entry : values.entrySet()) {
                double value = entry.getKey().source().take();
                entry.getValue().add(value);
                System.err.printf(
                        "round %d of %d: %s: %s%n",
                        round, rounds, entry.getKey().name(), Table.number(value));
            }
        }
    }

    String summary(@Nullable Measurement measurement) {
        if (measurement == null) {
            return "";
        }
        List<Double> sorted = sorted(measurement);
        return "%s (%s to %s)"
                .formatted(
                        Table.number(median(measurement)),
                        Table.number(sorted.getFirst()),
                        Table.number(sorted.getLast()));
    }

    String ratio(Measurement ours, @Nullable Measurement baseline) {
        return baseline == null ? "" : String.format(Locale.ROOT, "%.2f", median(ours) / median(baseline));
    }

    String verdict(Measurement ours, Comparison.Target target) {
        return Table.verdict(target.toString(), target.isMetBy(median(ours) / median(target.baseline())));
    }

    double median(Measurement measurement) {
        List<Double> sorted = sorted(measurement);
        return (sorted.get((sorted.size() - 1) / 2) + sorted.get(sorted.size() / 2)) / 2;
    }

    private List<Double> sorted(Measurement measurement) {
        return requireNonNull(values.get(measurement)).stream().sorted().toList();
    }
}
