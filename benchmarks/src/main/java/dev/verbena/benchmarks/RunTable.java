package dev.verbena.benchmarks;

import static dev.verbena.benchmarks.Comparison.Bound.AT_LEAST;
import static dev.verbena.benchmarks.Comparison.Bound.AT_MOST;

import dev.verbena.benchmarks.Comparison.Target;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/** Debian's perftest under {@code verbena run}, beside {@code verbena perf} on the same provider. */
final class RunTable {
    /** What perftest leaves out at each end of a timed run. It stands for the warm-up of {@code verbena perf}. */
    private static final int MARGIN_SECONDS = 3;

    private static final double OPEN_LIMIT_SECONDS = 0.5;

    private RunTable() {}

    static Table measure(int seconds, int rounds) throws IOException {
        SpeedRows speeds = new SpeedRows(seconds);
        String timed = " -D %d -f %d".formatted(seconds + 2 * MARGIN_SECONDS, MARGIN_SECONDS);
        Measurement write = speeds.perf("write --provider roce --size 64k", "mib_per_s", Child.WIRE);
        List<Line> lines = List.of(
                line("ib_write_bw -s 65536", "MiB/s", timed, 3, 3, new Target(AT_LEAST, 0.9, write, "perf")),
                line("ib_send_lat -s 64", "us", timed, 2, 4, latency(speeds, "send")),
                line("ib_write_lat -s 64", "us", timed, 2, 4, latency(speeds, "write")));
        Measurement opening = new Measurement("opening the device", RunTable::secondsToOpen);
        Samples samples = new Samples(
                Stream.concat(lines.stream().flatMap(Line::measurements), Stream.of(opening))
                        .toList(),
                rounds);
        Table table = new Table(
                "Under verbena run",
                "Warm",
                "verbena perf",
                "x perf",
                "Target",
                "A default run",
                "Warm, with --guard",
                "x without");
        for (Line line : lines) {
            table.add(
                    line.title,
                    samples.summary(line.warm),
                    samples.summary(line.target.baseline()),
                    samples.ratio(line.warm, line.target.baseline()),
                    samples.verdict(line.warm, line.target),
                    samples.summary(line.cold),
                    samples.summary(line.guarded),
                    samples.ratio(line.guarded, line.warm));
        }
        String verdict = Table.verdict("below " + OPEN_LIMIT_SECONDS, samples.median(opening) < OPEN_LIMIT_SECONDS);
        table.add("From the command to a queue pair (s)", "", "", "", verdict, samples.summary(opening), "", "");
        return table;
    }

    private static Target latency(SpeedRows speeds, String test) {
        // A timed run of perftest has only the mean, so this is the mean of half a round trip too.
        Measurement rate = speeds.perf(test + " --provider roce --latency --size 64", "messages_per_s", Child.WIRE);
        return new Target(
                AT_MOST,
                1.2,
                new Measurement(rate.name(), () -> 1e6 / 2 / rate.source().take()),
                "perf");
    }

    /** A timed run reports a mean, and a default one a median, in another column. */
    private static Line line(String test, String unit, String timed, int warmColumn, int coldColumn, Target target) {
        return new Line(
                '`' + test + "` (" + unit + ')',
                perftest("-- " + test + timed, warmColumn),
                perftest("-- " + test, coldColumn),
                perftest("--guard -- " + test + timed, warmColumn),
                target);
    }

    private static Measurement perftest(String test, int column) {
        return new Measurement("verbena run " + test, () -> {
            int port = Loopback.freePort();
            String command = "run " + test + " -F -p " + port;
            try (Child server = start(command)) {
                server.awaitListening(port);
                try (Child client = start(command + " 127.0.0.1")) {
                    String row = client.awaitLine(line -> line.matches(" *\\d+\\s+\\d+\\s.*"), 0);
                    return Double.parseDouble(Child.words(row).get(column));
                }
            }
        });
    }

    /** It adds no JVM option, since the launcher would start a JVM of its own to check that. */
    private static Child start(String arguments) throws IOException {
        List<String> command = Stream.concat(Stream.of(Child.LAUNCHER), Child.words(arguments).stream())
                .toList();
        return new Child("verbena " + arguments, command, Map.of());
    }

    /** The program listens once it has made its queue pair. */
    private static double secondsToOpen() throws IOException {
        int port = Loopback.freePort();
        long start = System.nanoTime();
        try (Child server = start("run -- ibv_rc_pingpong -g 0 -p " + port)) {
            server.awaitListening(port);
            return (System.nanoTime() - start) / 1e9;
        }
    }

    private record Line(String title, Measurement warm, Measurement cold, Measurement guarded, Target target) {
        Stream<Measurement> measurements() {
            return Stream.of(warm, target.baseline(), cold, guarded);
        }
    }
}
