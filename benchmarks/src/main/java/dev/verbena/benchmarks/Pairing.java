package dev.verbena.benchmarks;

import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.stream.Stream;

/** A line of a table in which each figure has a baseline of its own. */
record Pairing(String title, Measurement verbena, Comparison.Target target) {
    /** The compiler of a server takes long to finish, where each call is large. */
    private static final Duration WARM_UP = Duration.ofSeconds(45);

    static Table table(int rounds, List<Pairing> lines) throws IOException {
        List<Measurement> all = lines.stream()
                .flatMap(line -> Stream.of(line.verbena, line.target.baseline()))
                .distinct()
                .toList();
        for (long end = System.nanoTime() + WARM_UP.toNanos(); System.nanoTime() - end < 0; ) {
            for (Measurement measurement : all) {
                measurement.source().take();
            }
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
