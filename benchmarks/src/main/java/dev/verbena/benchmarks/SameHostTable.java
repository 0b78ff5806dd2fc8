package dev.verbena.benchmarks;

import static dev.verbena.benchmarks.Comparison.Bound.AT_LEAST;
import static dev.verbena.benchmarks.Comparison.Bound.AT_MOST;

import dev.verbena.benchmarks.Comparison.Target;
import java.io.IOException;
import java.util.List;
import java.util.stream.Stream;

/** Verbena in shared memory, beside UCX's and Aeron's. */
final class SameHostTable {
    private static final int SMALL = 64;
    private static final int LARGE = 1 << 20;

    private SameHostTable() {}

    static Table measure(int seconds, int rounds) throws IOException {
        SpeedRows speeds = new SpeedRows(seconds);
        Measurement aeronBulk = AeronBaseline.measurement("stream", LARGE, 1, seconds);
        List<Line> lines = List.of(
                new Line(
                        "64-byte Send, half a round trip (us)",
                        speeds.perf("send --latency --size " + SMALL, "p50_us", Child.SHARED_MEMORY),
                        new Target(
                                AT_MOST,
                                2,
                                Ucx.inSharedMemory("tag_lat", SMALL, "50.0_percentile_lat", seconds),
                                "UCX"),
                        AeronBaseline.measurement("latency", SMALL, 1, seconds)),
                new Line(
                        "1 MiB Write (MiB/s)",
                        speeds.perf("write --size " + LARGE, "mib_per_s", Child.SHARED_MEMORY),
                        new Target(AT_LEAST, 1, Ucx.inSharedMemory("ucp_put_bw", LARGE, "overall_bw", seconds), "UCX"),
                        aeronBulk),
                new Line(
                        "1 MiB Read (MiB/s)",
                        speeds.perf("read --size " + LARGE, "mib_per_s", Child.SHARED_MEMORY),
                        new Target(AT_LEAST, 1, Ucx.inSharedMemory("ucp_get", LARGE, "overall_bw", seconds), "UCX"),
                        aeronBulk),
                new Line(
                        "64-byte Sends, 64 to a flush (1/s)",
                        speeds.perf("send --batch 64 --size " + SMALL, "messages_per_s", Child.SHARED_MEMORY),
                        new Target(AT_LEAST, 1, Ucx.inSharedMemory("tag_bw", SMALL, "overall_mr", seconds), "UCX"),
                        AeronBaseline.measurement("stream", SMALL, 1, seconds)));
        Samples samples = new Samples(
                lines.stream()
                        .flatMap(line -> Stream.of(line.verbena, line.ucx.baseline(), line.aeron))
                        .toList(),
                rounds);
        Table table = new Table("In shared memory", "Verbena", "UCX", "Aeron", "x UCX", "x Aeron", "Target");
        for (Line line : lines) {
            table.add(
                    line.title,
                    samples.summary(line.verbena),
                    samples.summary(line.ucx.baseline()),
                    samples.summary(line.aeron),
                    samples.ratio(line.verbena, line.ucx.baseline()),
                    samples.ratio(line.verbena, line.aeron),
                    samples.verdict(line.verbena, line.ucx));
        }
        return table;
    }

    private record Line(String title, Measurement verbena, Target ucx, Measurement aeron) {}
}
