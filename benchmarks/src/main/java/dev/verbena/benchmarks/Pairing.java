package dev.verbena.benchmarks;

import java.io.IOException;
import java.util.List;
import java.util.stream.Stream;

/** A line of a table in which each figure has a baseline of its own. */
record Pairing(String title, Measurement verbena, Comparison.Target target) {
    /** Takes each measurement once to warm the servers, and then in rounds. */
    static Table table(int rounds, List<Pairing> lines) throws IOException {
        List<Measurement> all = lines.stream()
                .flatMap(line -> Stream.of(line.verbena, line.target.baseline()))
                .distinct()
                .toList();
        for (Measurement measurement : all) {
            measurement.source().take();
        }
        Samples samples = new Samples(all, rounds);
        Table table = new Table("Test", "Verbena", "Compared with", "Ratio", "Target");
        for (Pairing line : lines) {
            table.add(
                    line.title,
                    samples.summary(line.verbena),
                    line.target.baselineName() + ", " + samples.summary(line.target.baseline()),
                    samples.ratio(line.verbena, line.target.baseline()),
                    samples.verdict(line.verbena, line.target));
        }
        return table;
    }
}
