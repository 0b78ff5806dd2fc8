package dev.verbena.benchmarks;

import static java.util.stream.Collectors.joining;

import java.io.IOException;
import java.util.List;

/** Verbena beside UCX and a bare socket. */
final class SpeedTable {
    private SpeedTable() {}

    static Table measure(List<Comparison> comparisons, int rounds) throws IOException {
        Samples samples = new Samples(
                comparisons.stream().flatMap(row -> row.measurements().stream()).toList(), rounds);
        Table table = new Table("Test", "Verbena", "Verbena on NIO", "UCX", "Socket", "x UCX", "x socket", "Target");
        for (Comparison row : comparisons) {
            table.add(
                    row.title(),
                    samples.summary(row.verbena()),
                    samples.summary(row.portable()),
                    samples.summary(row.ucx()),
                    samples.summary(row.socket()),
                    samples.ratio(row.verbena(), row.ucx()),
                    samples.ratio(row.verbena(), row.socket()),
                    row.targets().stream()
                            .map(target -> samples.verdict(row.verbena(), target))
                            .collect(joining("; ")));
        }
        return table;
    }
}
