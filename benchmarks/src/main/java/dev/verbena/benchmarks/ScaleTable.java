package dev.verbena.benchmarks;

import java.io.IOException;
import java.util.List;

/** How the rate changes with the size of a message. The chart is Mermaid's. */
final class ScaleTable {
    private static final List<String> PROVIDERS = List.of("iwarp", "roce");
    private static final List<String> SIZES = List.of("64", "1K", "16K", "256K", "4M", "64M");

    private ScaleTable() {}

    static String measure(int seconds, int rounds) throws IOException {
        SpeedRows perf = new SpeedRows(seconds);
        String across = "Bytes in a Write";
        String up = "MiB/s";
        List<List<Measurement>> lines = PROVIDERS.stream()
                .map(provider -> SIZES.stream()
                        .map(size ->
                                perf.perf("write --provider " + provider + " --size " + size, "mib_per_s", Child.WIRE))
                        .toList())
                .toList();
        Samples samples = new Samples(lines.stream().flatMap(List::stream).toList(), rounds);
        Table table = new Table(across, "iWARP (" + up + ')', "RoCE");
        for (int step = 0; step < SIZES.size(); step++) {
            table.add(
                    SIZES.get(step),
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
                        String.join("\", \"", SIZES),
                        up,
                        medians(samples, lines.getFirst()),
                        medians(samples, lines.getLast()));
    }

    private static List<Long> medians(Samples samples, List<Measurement> line) {
        return line.stream().map(point -> Math.round(samples.median(point))).toList();
    }
}
