package dev.verbena.benchmarks;

import java.io.IOException;
import java.util.Set;

/**
 * What a further idle socket costs an unchanged program: the slope of its memory between two counts. Dividing all growth by one count would charge
 * the sockets for what the JIT compiler needs once, which is more than they take.
 */
final class AgentMemoryTable {
    private static final int FEWER = 2000;
    private static final int MORE = 8000;
    private static final double KIB_LIMIT = 32;
    private static final int SECONDS_TO_OPEN = 30;
    private static final int SECONDS_TO_MEASURE = 10;

    private final Table table = new Table(
            "Idle sockets, from 2,000 to 8,000",
            "RSS, KiB each",
            "Without the collector's spare room",
            "Live heap",
            "Fixed RSS, MiB",
            "Also freed but kept by the C library, MiB",
            "Target");

    private AgentMemoryTable() {}

    static Table measure(Set<AgentColumn> columns) throws IOException {
        AgentMemoryTable memory = new AgentMemoryTable();
        for (AgentColumn column : columns.stream().filter(AgentLine.MEMORY::has).toList()) {
            memory.addBothEnds(column);
        }
        return memory.table;
    }

    private void addBothEnds(AgentColumn column) throws IOException {
        try (Scratch scratch = new Scratch();
                Child server = Engine.SOCKETS.start(column, scratch.path, "", "IdleSockets", "server");
                Child client = Engine.SOCKETS.start(
                        column, scratch.path, "-Dport=" + server.awaitPort(), "IdleSockets", "client")) {
            Ends fewer = measureAt(FEWER, server, client);
            Ends more = measureAt(MORE, server, client);
            addRow(column, "listening", fewer.server, more.server);
            addRow(column, "connecting", fewer.client, more.client);
        }
    }

    private static Ends measureAt(int sockets, Child server, Child client) throws IOException {
        client.tell(String.valueOf(sockets));
        var _ = client.awaitFigures(SECONDS_TO_OPEN);
        server.tell("measure");
        client.tell("measure");
        return new Ends(server.awaitFigures(SECONDS_TO_MEASURE), client.awaitFigures(SECONDS_TO_MEASURE));
    }

    private void addRow(AgentColumn column, String end, Figures fewer, Figures more) throws IOException {
        column.verify(more);
        double rss = kibEach("trimmed", fewer, more);
        double shrunk = kibEach("shrunk", fewer, more);
        table.add(
                column.title + ", " + end + " end",
                Table.number(rss),
                Table.number(shrunk),
                Table.number(kibEach("heap", fewer, more)),
                Table.number((fewer.get("trimmed") / 1024 - FEWER * rss) / 1024),
                Table.number((fewer.get("rss") - fewer.get("trimmed")) / 1024 / 1024),
                column == AgentColumn.NIO ? "" : Table.verdict("at most 32 KiB", Math.max(rss, shrunk) <= KIB_LIMIT));
    }

    private static double kibEach(String name, Figures fewer, Figures more) throws IOException {
        return (more.get(name) - fewer.get(name)) / (MORE - FEWER) / 1024;
    }

    private record Ends(Figures server, Figures client) {}
}
