package dev.verbena.benchmarks;

import static dev.verbena.benchmarks.Comparison.Bound.AT_LEAST;

import dev.verbena.benchmarks.Comparison.Target;
import java.io.IOException;
import java.util.List;
import java.util.stream.Stream;

/** What the guard costs when it is on at both ends. */
final class GuardTable {
    private static final double LEAST_SHARE_OF_RATE = 0.5;

    private GuardTable() {}

    static Table measure(int seconds, int rounds) throws IOException {
        SpeedRows speeds = new SpeedRows(seconds);
        Line rate = line(speeds, "64-byte Sends, 64 to a flush (1/s)", "send --size 64 --batch 64", "messages_per_s");
        List<Line> lines = List.of(
                rate,
                line(speeds, "64-byte Send, half a round trip (us)", "send --latency --size 64", "p50_us"),
                line(speeds, "1 MiB Write (MiB/s)", "write --size 1M", "mib_per_s"));
        Samples samples = new Samples(
                lines.stream().flatMap(line -> Stream.of(line.off, line.on)).toList(), rounds);
        Target target = new Target(AT_LEAST, LEAST_SHARE_OF_RATE, rate.off, "off");
        Table table = new Table("Test", "Guard on", "Guard off", "x off", "Target");
        for (Line line : lines) {
            table.add(
                    line.title,
                    samples.summary(line.on),
                    samples.summary(line.off),
                    samples.ratio(line.on, line.off),
                    line.equals(rate) ? samples.verdict(line.on, target) : "");
        }
        return table;
    }

    private static Line line(SpeedRows speeds, String title, String test, String field) {
        // A server passes over the options of a test, and takes the rest.
        return new Line(title, speeds.perf(test + " --guard", field, Child.WIRE), speeds.perf(test, field, Child.WIRE));
    }

    private record Line(String title, Measurement on, Measurement off) {}
}
