package dev.verbena.benchmarks;

import dev.verbena.Opcode;
import java.io.IOException;
import java.util.List;
import java.util.Locale;

/** Runs the {@link AllocationProbe} for each operation, size and socket path, in a fresh JVM each time. */
final class AllocationTable {
    /** Below this the table shows 0.00, and what is left are one-offs such as a timer. */
    private static final double LIMIT = 0.005;

    private AllocationTable() {}

    static Table measure(int seconds) throws IOException {
        Table table = new Table("Heap bytes for each operation", "Verbena", "Verbena on NIO", "Target");
        for (String provider : List.of("iwarp", "roce")) {
            addRows(table, provider, seconds);
        }
        return table;
    }

    private static void addRows(Table table, String provider, int seconds) throws IOException {
        for (Opcode operation : List.of(Opcode.SEND, Opcode.WRITE, Opcode.READ)) {
            for (int size : List.of(64, 1 << 20)) {
                Result usual = probe(provider, operation, size, "auto", seconds);
                Result portable = probe(provider, operation, size, "nio", seconds);
                table.add(
                        provider + ": " + (size == 64 ? "64-byte " : "1 MiB ")
                                + operation.name().toLowerCase(Locale.ROOT),
                        usual.toString(),
                        portable.toString(),
                        Table.verdict("0", usual.each() < LIMIT) + "; "
                                + Table.verdict("on NIO", portable.each() < LIMIT));
            }
        }
    }

    private static Result probe(String provider, Opcode operation, int size, String sockets, int seconds)
            throws IOException {
        List<String> options = List.of("-Dverbena.provider=" + provider, "-Dverbena.soft.sockets=" + sockets);
        try (Child probe = Child.java(AllocationProbe.class, options, operation, size, seconds)) {
            Figures figures = probe.awaitFigures(AllocationProbe.MAX_PASSES * seconds);
            Result result = new Result(figures.get("bytes"), figures.get("operations"), figures.get("passes"));
            System.err.printf("allocation: %s of %d bytes (%s): %s%n", operation, size, sockets, result);
            return result;
        }
    }

    private record Result(double bytes, double operations, double passes) {
        double each() {
            return bytes / operations;
        }

        @Override
        public String toString() {
            return String.format(
                    Locale.ROOT, "%.2f (%,.0f bytes in %,.0f, pass %.0f)", each(), bytes, operations, passes);
        }
    }
}
