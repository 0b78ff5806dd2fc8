package dev.verbena.cli.report;

import dev.verbena.cli.support.ByteSizes;
import dev.verbena.cli.support.Subcommand;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Comparator;
import java.util.Optional;
import java.util.regex.Pattern;
import java.util.regex.PatternSyntaxException;
import java.util.stream.Stream;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

/** {@code verbena report}. */
@Command(
        name = "report",
        description = {
            "Test an RDMA adapter, and print a report to send in.",
            "",
            "Runs the provider suite and a short perf, with both ends on one adapter. It needs no root, and sends"
                    + " nothing to another host. The report leaves out names and addresses.",
            "",
            "  verbena report > report.txt",
            "  verbena report --device mlx5_1 --tests 'Grants|perf'",
            ""
        })
public final class ReportCommand extends Subcommand {
    private static final int MAX_TIMEOUT_SECONDS = 86_400;

    /** Linux does not pin a writable mapping of a disk file, so the tests' files must be in memory. */
    private static final Path MEMORY_FOLDER = Path.of("/dev/shm");

    private final TestResults results = new TestResults();
    private final PerfRun perf = new PerfRun();

    @Option(
            names = "--tests",
            paramLabel = "REGEX",
            description = "Run only the tests whose name has a match. Names are Topic.method, and perf.")
    private String tests = "";

    @Option(
            names = "--memory",
            paramLabel = "N",
            converter = ByteSizes.class,
            description = "The most memory for one test's regions and queues (default: 1GiB). 11G admits all tests.")
    private long memory = 1L << 30;

    @Option(names = "--timeout", paramLabel = "TIME", description = "How long one test may take (default: 180).")
    private Duration timeout = Duration.ofMinutes(3);

    @Override
    protected void run() throws IOException {
        checkOptions();
        Pattern wanted = wanted();
        if (verbena.provider == null) {
            verbena.provider = System.getProperty("verbena.provider", "native");
        }
        TestedDevice device = TestedDevice.choose(verbena);
        MemoryBudget budget = MemoryBudget.ofThisProcess(memory, device.isAdapter());
        Path folder = Files.isWritable(MEMORY_FOLDER)
                ? Files.createTempDirectory(MEMORY_FOLDER, "verbena-report")
                : Files.createTempDirectory("verbena-report");
        try {
            test(device, budget, wanted, folder);
        } finally {
            delete(folder);
        }
        if (results.isEmpty()) {
            throw verbena.usageError("no test matches '" + tests + "'");
        }
        for (String line : new ReportText().layOut(device, budget, wanted, results, perf.table)) {
            verbena.output.result(line);
        }
        verbena.output.log(results.summary());
        failed = !results.hasPassed();
    }

    private void checkOptions() {
        if (verbena.json || verbena.guard || verbena.pcap != null || verbena.faults != null) {
            throw verbena.usageError(
                    "report takes no --json, --guard, --pcap or --faults; its tests set up their own devices");
        }
        if (memory < MemoryBudget.MINIMUM) {
            throw verbena.usageError("--memory must be at least " + ByteSizes.format(MemoryBudget.MINIMUM));
        }
        if (timeout.toSeconds() < 1 || timeout.compareTo(Duration.ofSeconds(MAX_TIMEOUT_SECONDS)) > 0) {
            throw verbena.usageError("--timeout must be from 1 to " + MAX_TIMEOUT_SECONDS + " seconds");
        }
    }

    private Pattern wanted() {
        try {
            return Pattern.compile(tests);
        } catch (PatternSyntaxException e) {
            throw verbena.usageError(
                    "--tests takes a regular expression, and '" + tests + "' is none: " + e.getDescription());
        }
    }

    private void test(TestedDevice device, MemoryBudget budget, Pattern wanted, Path folder) throws IOException {
        Duration limit = timeout;
        boolean measures = wanted.matcher(PerfRun.NAME).find();
        try {
            Optional<String> problem = budget.problem();
            if (problem.isPresent() && !tests.equals(PerfRun.NAME)) {
                verbena.output.error(SuiteRun.NAME + " cannot run: " + problem.get());
                results.omit(SuiteRun.NAME, problem.get());
            } else if (problem.isEmpty()) {
                new SuiteRun(
                                SuiteCommandLine.of(device, budget.bytes(), wanted),
                                folder,
                                limit,
                                results,
                                verbena.output)
                        .run();
            }
            if (measures) {
                verbena.output.log(PerfRun.NAME);
                perf.run(device, folder, limit, results);
            }
        } catch (InterruptedException stopped) {
            // The report so far is printed, and the command ends.
            if (measures) {
                results.omit(PerfRun.NAME, SuiteRun.STOPPED);
            }
        }
    }

    private void delete(Path folder) throws IOException {
        try (Stream<Path> files = Files.walk(folder)) {
            files.sorted(Comparator.reverseOrder()).map(Path::toFile).forEach(File::delete);
        }
        if (Files.exists(folder)) {
            verbena.output.error("cannot delete " + folder + "; please remove it");
        }
    }
}
