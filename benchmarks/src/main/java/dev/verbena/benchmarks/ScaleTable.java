package dev.verbena.benchmarks;

import java.io.IOException;
import java.util.List;
import java.util.function.BiFunction;

/** How the rate changes with the size of a message, and with the number of connections. The charts are Mermaid's. */
final class ScaleTable {
    private static final List<String> PROVIDERS = List.of("iwarp", "roce");
    private static final List<String> SIZES = List.of("64", "1K", "16K", "256K", "4M", "64M");
    private static final List<String> CONNECTIONS = List.of("1", "10", "100", "1000");

    private ScaleTable() {}

    static String measure(int seconds, int rounds) throws IOException {
        SpeedRows perf = new SpeedRows(seconds);
        return curves(
                        "Bytes in a Write",
                        "MiB/s",
                        SIZES,
                        rounds,
                        (provider, size) ->
                                perf.perf("write --provider " + provider + " --size " + size, "mib_per_s", "auto"))
                + '\n'
                + curves(
                        "Connections",
                        "Round trips of 64 bytes a second",
                        CONNECTIONS,
                        rounds,
                        (provider, count) -> echo(provider, count, seconds));
    }

    private static Measurement echo(String provider, String connections, int seconds) {
        return new Measurement(connections + " connections on " + provider, () -> {
            try (Child server = Child.java(EchoProbe.class, List.of(), provider);
                    Child client = Child.java(
                            EchoProbe.class, List.of(), provider, server.awaitPort(), connections, seconds)) {
                return client.awaitFigures(seconds).get("round_trips_per_s");
            }
        });
    }

    private static String curves(
            String across, String up, List<String> steps, int rounds, BiFunction<String, String, Measurement> point)
            throws IOException {
        List<List<Measurement>> lines = PROVIDERS.stream()
                .map(provider ->
                        steps.stream().map(step -> point.apply(provider, step)).toList())
                .toList();
        Samples samples = new Samples(lines.stream().flatMap(List::stream).toList(), rounds);
        Table table = new Table(across, "iWARP (" + up + ')', "RoCE");
        for (int step = 0; step < steps.size(); step++) {
            table.add(
                    steps.get(step),
                    samples.summary(lines.getFirst().get(step)),
                    samples.summary(lines.getLast().get(step)));
        }
        return """
                %s
                ```mermaid
                %%%%{init: {"themeVariables": {"xyChart": {"plotColorPalette": "#1f77b4, #ff7f0e"}}}}%%%%
                xychart-beta
                    title "iWARP in blue, RoCE in orange"
                    x-axis "%s" ["%s"]
                    y-axis "%s"
                    line %s
                    line %s
                ```
                """.formatted(
                        table,
                        across,
                        String.join("\", \"", steps),
                        up,
                        medians(samples, lines.getFirst()),
                        medians(samples, lines.getLast()));
    }

    private static List<Long> medians(Samples samples, List<Measurement> line) {
        return line.stream().map(point -> Math.round(samples.median(point))).toList();
    }
}
