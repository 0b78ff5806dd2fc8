package dev.verbena.benchmarks;

import static java.util.Objects.requireNonNull;
import static java.util.stream.Collectors.joining;

import java.io.IOException;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** Takes the measurements in interleaved rounds, so that a drifting machine treats all alike. */
final class SpeedTable {
    private final Map<Measurement, List<Double>> samples = new LinkedHashMap<>();

    private SpeedTable() {}

    static Table measure(List<Comparison> comparisons, int rounds) throws IOException {
        SpeedTable speeds = new SpeedTable();
        comparisons.stream()
                .flatMap(comparison -> comparison.measurements().stream())
                .forEach(measurement -> speeds.samples.putIfAbsent(measurement, new ArrayList<>()));
        for (int round = 1; round <= rounds; round++) {
            for (var entry : speeds.samples.entrySet()) {
                double value = entry.getKey().source().take();
                entry.getValue().add(value);
                System.err.printf(
                        "round %d of %d: %s: %s%n",
                        round, rounds, entry.getKey().name(), Table.number(value));
            }
        }
        Table table = new Table("Test", "Verbena", "Verbena on NIO", "UCX", "Socket", "x UCX", "x socket", "Target");
        comparisons.forEach(comparison -> speeds.addTo(table, comparison));
        return table;
    }

    private void addTo(Table table, Comparison row) {
        table.add(
                row.title(),
                summary(row.verbena()),
                summary(row.portable()),
                summary(row.ucx()),
                summary(row.socket()),
                ratio(row.verbena(), row.ucx()),
                ratio(row.verbena(), row.socket()),
                row.targets().stream()
                        .map(target -> Table.verdict(
                                target.toString(), target.isMetBy(median(row.verbena()) / median(target.baseline()))))
                        .collect(joining("; ")));
    }

    private String summary(@Nullable Measurement measurement) {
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

    private String ratio(Measurement ours, @Nullable Measurement baseline) {
        return baseline == null ? "" : String.format(Locale.ROOT, "%.2f", median(ours) / median(baseline));
    }

    private double median(Measurement measurement) {
        List<Double> sorted = sorted(measurement);
        return (sorted.get((sorted.size() - 1) / 2) + sorted.get(sorted.size() / 2)) / 2;
    }

    private List<Double> sorted(Measurement measurement) {
        return requireNonNull(samples.get(measurement)).stream().sorted().toList();
    }
}
