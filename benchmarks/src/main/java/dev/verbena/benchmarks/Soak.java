package dev.verbena.benchmarks;

import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeSet;

/** Runs three {@link SoakNode}s, kills the last again and again, and judges what the other two report. */
final class Soak {
    private static final int SECONDS_BETWEEN_KILLS = 30;

    /** How far the lowest figure of the last quarter may lie above that of the second. The lowest, since work is always under way. */
    private static final Map<String, Integer> ALLOWED_GROWTH =
            Map.of("heap", 8 << 20, "native", 32 << 20, "shared", 4 << 20, "threads", 8, "descriptors", 16);

    private Soak() {}

    static void main(String[] args) throws InterruptedException {
        Runtime.getRuntime().addShutdownHook(new Thread(Child::endAll));
        try (Scratch files = new Scratch();
                Child first = start(0, files);
                Child second = start(1, files)) {
            List<List<Figures>> reports = List.of(new ArrayList<>(), new ArrayList<>());
            for (int left = Integer.parseInt(args[0]) * 60 / SECONDS_BETWEEN_KILLS; left > 0; left--) {
                try (Child victim = start(2, files)) {
                    for (int third = 0; third < 3; third++) {
                        Thread.sleep(Duration.ofSeconds(SECONDS_BETWEEN_KILLS / 3));
                        reports.getFirst().add(ask(first));
                        reports.getLast().add(ask(second));
                    }
                    ask(victim);
                }
                System.err.println(reports.getFirst().getLast().values());
            }
            boolean firstPasses = judge(reports.getFirst());
            if (!judge(reports.getLast()) || !firstPasses) {
                throw new IOException("a figure has grown, or a protocol has stopped");
            }
            IO.println("passed");
        } catch (IOException e) {
            System.err.println("soak: " + e.getMessage());
            System.exit(1);
        }
    }

    private static Child start(int number, Scratch files) throws IOException {
        return Child.java(
                SoakNode.class,
                List.of(
                        "-Xmx128m",
                        Footprint.JVM_OPTION,
                        Child.SHARED_MEMORY,
                        "--enable-native-access=dev.verbena.common,dev.verbena.core"),
                number,
                files.path);
    }

    private static Figures ask(Child node) throws IOException {
        if (node.isAlive()) {
            node.tell("report");
        }
        return node.awaitFigures(0);
    }

    private static boolean judge(List<Figures> reports) throws IOException {
        int quarter = reports.size() / 4;
        List<Figures> early = reports.subList(quarter, 2 * quarter);
        List<Figures> late = reports.subList(3 * quarter, reports.size());
        Table table = new Table("Figure", "Second quarter", "Last quarter", "Verdict");
        boolean passes = true;
        for (String name : new TreeSet<>(reports.getLast().values().keySet())) {
            Integer allowed = ALLOWED_GROWTH.get(name);
            double before = allowed == null
                    ? early.getLast().get(name) - early.getFirst().get(name)
                    : lowest(early, name);
            double after =
                    allowed == null ? late.getLast().get(name) - late.getFirst().get(name) : lowest(late, name);
            boolean holds = allowed == null ? after > 0 || name.endsWith("failed") : after - before <= allowed;
            table.add(
                    name,
                    Table.number(before),
                    Table.number(after),
                    Table.verdict(allowed == null ? "goes on" : "flat", holds));
            passes &= holds;
        }
        IO.println(table);
        return passes;
    }

    private static double lowest(List<Figures> reports, String name) {
        return reports.stream()
                .mapToDouble(report -> report.values().getOrDefault(name, 0.0))
                .min()
                .orElseThrow();
    }
}
