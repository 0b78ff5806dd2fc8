package dev.verbena.benchmarks;

import java.io.IOException;
import java.util.ArrayList;
import java.util.EnumSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.Callable;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(
        name = "benchmarks/run",
        showDefaultValues = true,
        sortOptions = false,
        description = {
            "Measures Verbena, UCX, Aeron and a bare Java socket in turn, each as two processes on loopback, and"
                    + " prints the medians as Markdown. Use an idle Linux machine with two cores or more.",
            "A missed target is a result, and does not change the exit status."
        },
        footer = {
            "The row run needs Debian's perftest and ibverbs-utils; nfs needs root, 5 GiB in the temporary directory, and Debian's nfs-ganesha-vfs and libnfs-utils; iser needs root, tgt and libiscsi-bin; ipoib needs root, iperf3 and socat.",
            "The row agent downloads Netty, gRPC, Kafka and Spark, and needs 5 GiB in the temporary directory.",
            "UCX_HOME names an installed UCX. Without it, micromamba installs conda-forge's UCX " + Ucx.VERSION
                    + " under XDG_CACHE_HOME or ~/.cache. VERBENA_OPTS holds extra JVM options for Verbena."
        })
final class Main implements Callable<Integer> {
    @Parameters(
            paramLabel = "ROW",
            showDefaultValue = CommandLine.Help.Visibility.NEVER,
            description =
                    "shm, latency, write, read, rate, roce, run, guard, allocation, idle, nfs, nfs4, iser, sdp, agent, ipoib, scale or busy. Without any, all of them.")
    List<Row> rows = new ArrayList<>();

    @Option(names = "--rounds", paramLabel = "N", description = "How often each speed is measured.")
    int rounds = 5;

    @Option(names = "--seconds", paramLabel = "N", description = "How long one measurement takes.")
    int seconds = 3;

    @Option(names = "--idle-seconds", paramLabel = "N", description = "How long idle connections are watched.")
    int idleSeconds = 10;

    @Option(names = "--connections", paramLabel = "N", description = "How many idle connections there are.")
    int connections = 1000;

    @Option(
            names = "--lines",
            paramLabel = "LINE",
            split = ",",
            showDefaultValue = CommandLine.Help.Visibility.NEVER,
            description =
                    "Of the row agent: selector_1, selector_32, netty_64, netty_1m, grpc, socket, connect, kafka_producer,"
                            + " kafka_consumer, spark or memory. Without any, all of them.")
    List<AgentLine> lines = List.of(AgentLine.values());

    @Option(
            names = "--columns",
            paramLabel = "COLUMN",
            split = ",",
            showDefaultValue = CommandLine.Help.Visibility.NEVER,
            description = "Of the row agent: agent, wire, nio or epoll. Without any, all of them.")
    List<AgentColumn> columns = List.of(AgentColumn.values());

    @Option(
            names = "--warm-up",
            paramLabel = "N",
            description = "Of the row agent: the seconds before the steady state.")
    int warmUp = 15;

    @Option(
            names = {"-h", "--help"},
            usageHelp = true,
            description = "Shows this text.")
    boolean help;

    static void main(String[] args) {
        System.exit(new CommandLine(new Main())
                .setCaseInsensitiveEnumValuesAllowed(true)
                .setParameterExceptionHandler((e, _) -> complain(e.getMessage() + "; see --help", 2))
                .execute(args));
    }

    @Override
    public Integer call() {
        if (rounds < 1 || Math.min(seconds, idleSeconds) < 1 || Math.max(seconds, idleSeconds) > 600) {
            return complain("--rounds must be 1 or more, and a time from 1 to 600 seconds", 2);
        }
        if (connections <= IdleTable.FEW) {
            return complain("--connections must be above " + IdleTable.FEW + ", which it is compared with", 2);
        }
        if (warmUp < 2 || warmUp > 600) {
            return complain("--warm-up must be from 2 to 600 seconds", 2);
        }
        try {
            measure(rows.isEmpty() ? EnumSet.allOf(Row.class) : EnumSet.copyOf(rows));
            return 0;
        } catch (IOException e) {
            return complain(String.valueOf(e.getMessage()), 1);
        }
    }

    private void measure(Set<Row> wanted) throws IOException {
        Runtime.getRuntime().addShutdownHook(new Thread(Child::endAll));
        IO.println("%s %s on %s, %d cores, Java %s."
                .formatted(
                        System.getProperty("os.name"),
                        System.getProperty("os.version"),
                        System.getProperty("os.arch"),
                        Runtime.getRuntime().availableProcessors(),
                        Runtime.version()));
        List<Comparison> comparisons = new SpeedRows(seconds).select(wanted);
        if (!comparisons.isEmpty()
                || wanted.contains(Row.GUARD)
                || wanted.contains(Row.SHM)
                || wanted.contains(Row.RUN)) {
            IO.println("\nMedians of %d rounds of %d s, with the range in brackets.".formatted(rounds, seconds));
        }
        if (wanted.contains(Row.SHM)) {
            IO.print("\n" + SameHostTable.measure(seconds, rounds));
        }
        if (!comparisons.isEmpty()) {
            IO.print("\n" + SpeedTable.measure(comparisons, rounds));
        }
        if (wanted.contains(Row.RUN)) {
            IO.print("\n" + RunTable.measure(seconds, rounds));
        }
        if (wanted.contains(Row.GUARD)) {
            IO.print("\n" + GuardTable.measure(seconds, rounds));
        }
        if (wanted.contains(Row.ALLOCATION)) {
            IO.print("\n" + AllocationTable.measure(seconds));
        }
        if (wanted.contains(Row.IDLE)) {
            IO.print("\n" + IdleTable.measure(connections, idleSeconds));
        }
        if (wanted.contains(Row.NFS)) {
            IO.print("\n" + NfsTable.measure(rounds));
        }
        if (wanted.contains(Row.NFS4)) {
            IO.print("\n" + Nfs4Table.measure(seconds, rounds));
        }
        if (wanted.contains(Row.ISER)) {
            IO.print("\n" + IserTable.measure(seconds, rounds));
        }
        if (wanted.contains(Row.SDP)) {
            IO.print("\n" + SdpTable.measure(seconds, rounds));
        }
        if (wanted.contains(Row.AGENT)) {
            new AgentTable(EnumSet.copyOf(columns), warmUp, seconds, rounds).print(EnumSet.copyOf(lines));
        }
        if (wanted.contains(Row.IPOIB)) {
            IO.print("\n" + IpoibTable.measure(seconds, rounds));
        }
        if (wanted.contains(Row.SCALE)) {
            IO.print("\n" + ScaleTable.measure(seconds, rounds));
        }
        if (wanted.contains(Row.BUSY)) {
            IO.print("\n" + BusyTable.measure(seconds, rounds));
        }
    }

    private static int complain(String message, int status) {
        System.err.println("benchmarks/run: " + message);
        return status;
    }
}
