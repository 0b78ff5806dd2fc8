package dev.verbena.benchmarks;

import static dev.verbena.benchmarks.AgentColumn.AGENT;
import static dev.verbena.benchmarks.AgentColumn.EPOLL;
import static dev.verbena.benchmarks.AgentColumn.NIO;
import static dev.verbena.benchmarks.AgentColumn.WIRE;
import static dev.verbena.benchmarks.Comparison.Bound.AT_LEAST;

import java.io.IOException;
import java.util.ArrayList;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.atomic.AtomicReference;
import java.util.stream.Stream;

/** Unchanged programs under the agent, beside the same programs without it. */
record AgentTable(Set<AgentColumn> columns, int warmUp, int seconds, int rounds) {
    private static final double FIRST_TARGET = 0.5;

    void print(Set<AgentLine> lines) throws IOException {
        for (Engine engine : lines.stream().map(line -> line.engine).distinct().toList()) {
            engine.build();
        }
        List<AgentLine> timed =
                lines.stream().filter(line -> line != AgentLine.MEMORY).toList();
        if (!timed.isEmpty()) {
            Table steady = newTable("After " + warmUp + " s");
            Table first = newTable("In the first 2 s, or the first shuffle");
            for (AgentLine line : timed) {
                measure(line, steady, first);
            }
            IO.print("\n" + steady + "\n" + first);
        }
        if (lines.contains(AgentLine.MEMORY)) {
            IO.print("\n" + AgentMemoryTable.measure(columns));
        }
    }

    private static Table newTable(String title) {
        return new Table(
                title,
                AGENT.title,
                WIRE.title,
                NIO.title,
                EPOLL.title,
                "x NIO",
                "x NIO without shared memory",
                "Target");
    }

    private void measure(AgentLine line, Table steadyTable, Table firstTable) throws IOException {
        Map<AgentColumn, Measurement> steady = new EnumMap<>(AgentColumn.class);
        Map<AgentColumn, Measurement> first = new EnumMap<>(AgentColumn.class);
        List<Measurement> all = new ArrayList<>();
        for (AgentColumn column : columns.stream().filter(line::has).toList()) {
            // One run gives both figures.
            AtomicReference<Figures> last = new AtomicReference<>(new Figures(Map.of()));
            String name = line.title + ", " + column.title;
            steady.put(column, new Measurement(name, () -> {
                last.set(line.run(column, warmUp, seconds));
                return last.get().get("steady");
            }));
            first.put(
                    column,
                    new Measurement(name + ", at first", () -> last.get().get("first")));
            all.addAll(List.of(steady.get(column), first.get(column)));
        }
        Samples samples = new Samples(all, rounds);
        addRow(steadyTable, line, samples, steady, line.target, line.wireTarget);
        boolean isNetty = line.engine == Engine.NETTY || line.engine == Engine.GRPC;
        addRow(firstTable, line, samples, first, isNetty ? FIRST_TARGET : 0, 0);
    }

    private static void addRow(
            Table table,
            AgentLine line,
            Samples samples,
            Map<AgentColumn, Measurement> cells,
            double target,
            double wireTarget) {
        List<String> row = new ArrayList<>(List.of(line.title));
        Stream.of(AgentColumn.values()).forEach(column -> row.add(samples.summary(cells.get(column))));
        List<String> verdicts = new ArrayList<>();
        Measurement nio = cells.get(NIO);
        for (AgentColumn column : List.of(AGENT, WIRE)) {
            Measurement ours = cells.get(column);
            double ratio = column == AGENT ? target : wireTarget;
            row.add(ours == null ? "" : samples.ratio(ours, nio));
            if (ours != null && nio != null && ratio > 0) {
                String baseline = column == AGENT ? "NIO" : "NIO without shared memory";
                verdicts.add(samples.verdict(ours, new Comparison.Target(AT_LEAST, ratio, nio, baseline)));
            }
        }
        row.add(String.join("; ", verdicts));
        table.add(row.toArray(String[]::new));
    }
}
