package dev.verbena.benchmarks;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicReference;
import java.util.stream.Stream;

/** Busy connections beside the JDK's sockets, as {@link BusyProbe} runs them. */
final class BusyTable {
    private static final String SHM = "shm";
    private static final List<String> TRANSPORTS = List.of(SHM, "iwarp", "roce", BusyProbe.SOCKETS);
    private static final int BLOCK = 64 * 1024;

    /** Keeps a core busy, from when the JIT compiler has done most of its work. */
    private static final List<String> BUSY_LOOP = List.of("sh", "-c", "sleep 6; while :; do :; done");

    private static final List<Load> LOADS = List.of(
            new Load("1", 1, 64, Cores.FREE),
            new Load("10", 10, 64, Cores.FREE),
            new Load("100", 100, 64, Cores.FREE),
            new Load("1,000", 1000, 64, Cores.FREE),
            new Load("1, both ends on one core", 1, 64, Cores.ONE),
            new Load("1, beside 3 busy processes", 1, 64, Cores.CROWDED),
            new Load("10, beside 3 busy processes", 10, 64, Cores.CROWDED),
            new Load("1, replies of 64 KiB", 1, BLOCK, Cores.FREE),
            new Load("64, replies of 64 KiB", 64, BLOCK, Cores.FREE));

    private BusyTable() {}

    static String measure(int seconds, int rounds) throws IOException {
        List<List<Cell>> rows = LOADS.stream()
                .map(load -> TRANSPORTS.stream()
                        .map(transport -> Cell.of(transport, load, seconds))
                        .toList())
                .toList();
        Samples samples = new Samples(
                rows.stream()
                        .flatMap(List::stream)
                        .flatMap(cell -> Stream.of(cell.rate, cell.firstRate, cell.switches))
                        .toList(),
                rounds);

        Table rates = new Table(
                "Connections",
                "Shared memory (round trips a second)",
                "iWARP on the wire",
                "RoCE",
                "Sockets",
                "x sockets: shared memory",
                "iWARP",
                "RoCE");
        Table switches = new Table(
                "Connections",
                "x sockets in the first 5 s: shared memory",
                "iWARP",
                "RoCE",
                "Context switches for each round trip: shared memory",
                "iWARP",
                "RoCE",
                "Sockets");
        for (int index = 0; index < LOADS.size(); index++) {
            List<Cell> cells = rows.get(index);
            List<Cell> ours = cells.subList(0, cells.size() - 1);
            Cell sockets = cells.getLast();
            rates.add(line(
                    LOADS.get(index),
                    cells.stream().map(cell -> samples.summary(cell.rate)),
                    ours.stream().map(cell -> samples.ratio(cell.rate, sockets.rate))));
            switches.add(line(
                    LOADS.get(index),
                    ours.stream().map(cell -> samples.ratio(cell.firstRate, sockets.firstRate)),
                    cells.stream().map(cell -> Table.number(samples.median(cell.switches)))));
        }
        return rates + "\n" + switches;
    }

    private static String[] line(Load load, Stream<String> left, Stream<String> right) {
        return Stream.concat(Stream.of(load.name), Stream.concat(left, right)).toArray(String[]::new);
    }

    private enum Cores {
        FREE,
        ONE,
        CROWDED
    }

    private record Load(String name, int connections, int replyBytes, Cores cores) {
        Figures run(String transport, int seconds) throws IOException {
            if (cores != Cores.CROWDED) {
                return runProbes(transport, seconds);
            }
            try (Child _ = new Child("sh", BUSY_LOOP, Map.of());
                    Child _ = new Child("sh", BUSY_LOOP, Map.of());
                    Child _ = new Child("sh", BUSY_LOOP, Map.of())) {
                return runProbes(transport, seconds);
            }
        }

        private Figures runProbes(String transport, int seconds) throws IOException {
            List<String> prefix = cores == Cores.ONE ? List.of("taskset", "-c", "0") : List.of();
            List<String> path = List.of(transport.equals(SHM) ? Child.SHARED_MEMORY : Child.WIRE);
            String provider = transport.equals(SHM) ? "iwarp" : transport;
            try (Child server = Child.java(prefix, BusyProbe.class, path, provider, replyBytes);
                    Child client = Child.java(
                            prefix,
                            BusyProbe.class,
                            path,
                            provider,
                            replyBytes,
                            server.awaitPort(),
                            server.pid(),
                            connections,
                            seconds)) {
                return client.awaitFigures(BusyProbe.WARM_UP_SECONDS + seconds);
            }
        }
    }

    /** Three figures of one run, which taking {@code rate} performs. */
    private record Cell(Measurement rate, Measurement firstRate, Measurement switches) {
        static Cell of(String transport, Load load, int seconds) {
            AtomicReference<Figures> last = new AtomicReference<>();
            String name = transport + ", " + load.name;
            return new Cell(
                    new Measurement(name, () -> {
                        Figures figures = load.run(transport, seconds);
                        last.set(figures);
                        return figures.get("round_trips_per_s");
                    }),
                    new Measurement(
                            name + ", first seconds",
                            () -> requireNonNull(last.get()).get("first_round_trips_per_s")),
                    new Measurement(
                            name + ", context switches",
                            () -> requireNonNull(last.get()).get("switches_per_round_trip")));
        }
    }
}
