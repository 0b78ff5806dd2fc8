package dev.verbena.benchmarks;

import dev.verbena.benchmarks.IdleProbe.Layer;
import java.io.IOException;
import java.util.List;
import java.util.Locale;

/** Compares two {@link IdleProbe}s that hold many connections with the same two when they held a few. */
final class IdleTable {
    static final int FEW = 10;

    private static final double CPU_PERCENT_LIMIT = 1;
    private static final double KIB_LIMIT = 64;

    private final int many;
    private final Table table;

    private IdleTable(int many, int seconds) {
        this.many = many;
        table = new Table(
                String.format(Locale.ROOT, "%,d idle connections", many),
                "% of a core over " + seconds + " s",
                "Threads (with " + FEW + ")",
                "Heap KiB each",
                "Native KiB each, beyond the receive buffers",
                "Shared memory and page tables, KiB each",
                "Target");
    }

    static Table measure(int connections, int seconds) throws IOException {
        IdleTable idle = new IdleTable(connections, seconds);
        idle.probe(Layer.QUEUE_PAIR, Child.WIRE, "Queue pairs", seconds);
        idle.probe(Layer.CONNECTION, Child.WIRE, "`Connection`", seconds);
        idle.probe(Layer.QUEUE_PAIR, Child.SHARED_MEMORY, "Queue pairs in shared memory", seconds);
        idle.probe(Layer.CONNECTION, Child.SHARED_MEMORY, "`Connection` in shared memory", seconds);
        return idle.table;
    }

    private void probe(Layer layer, String path, String title, int seconds) throws IOException {
        System.err.println("idle: " + title);
        List<String> options = List.of(Footprint.JVM_OPTION, path);
        try (Child server = Child.java(IdleProbe.class, options, layer);
                Child client = Child.java(IdleProbe.class, options, layer, server.awaitPort())) {
            List<Figures> before = ask(server, client, FEW, 0);
            List<Figures> after = ask(server, client, many, seconds);
            addRow(title + ", listening end", before.getFirst(), after.getFirst());
            addRow(title + ", connecting end", before.getLast(), after.getLast());
        }
    }

    private static List<Figures> ask(Child server, Child client, int connections, int seconds) throws IOException {
        server.tell(connections + " " + seconds);
        client.tell(connections + " " + seconds);
        return List.of(server.awaitFigures(seconds), client.awaitFigures(seconds));
    }

    private void addRow(String title, Figures before, Figures after) throws IOException {
        double cpu = after.get("cpu_percent");
        double heap = kibEach("heap", before, after);
        double offHeap = kibEach("native", before, after) - IdleProbe.RECEIVES * IdleProbe.RECEIVE_SIZE / 1024.0;
        table.add(
                title,
                Table.number(cpu),
                (int) after.get("threads") + " (" + (int) before.get("threads") + ")",
                Table.number(heap),
                Table.number(offHeap),
                Table.number(kibEach("shared", before, after)),
                String.join(
                        "; ",
                        Table.verdict("under 1%", cpu < CPU_PERCENT_LIMIT),
                        Table.verdict("fixed threads", after.get("threads") <= before.get("threads")),
                        Table.verdict("under 64 KiB", heap + offHeap < KIB_LIMIT)));
    }

    private double kibEach(String memory, Figures before, Figures after) throws IOException {
        return (after.get(memory) - before.get(memory)) / (many - FEW) / 1024;
    }
}
