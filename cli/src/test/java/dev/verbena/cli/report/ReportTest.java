package dev.verbena.cli.report;

import static dev.verbena.cli.Run.verbena;
import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.cli.Main;
import dev.verbena.cli.Outcome;
import dev.verbena.cli.Run;
import java.io.IOException;
import java.nio.file.Path;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;

/** The command with its real second JVM, on the software devices. */
@EnabledOnOs(OS.LINUX)
class ReportTest {
    /** It takes seconds, which leaves time to do something to its process. */
    private static final String LONG_TEST = "Footprints.connectsAndClosesLeakNothing";

    @Test
    void withoutAnAdapterItSaysWhatIsMissing() {
        assertThat(verbena("report").error(1)).contains("native", "libibverbs", "--provider iwarp");
    }

    @Test
    void aTestThatFailsIsNamedWithItsCauseAndNoAddress() throws IOException {
        try (Run run = Run.startJvm(
                Main.class, "report --provider roce --tests providerIsListed", "-Dverbena.faults=fail=1")) {
            Outcome outcome = run.finish();

            assertThat(outcome.status()).isOne();
            assertThat(String.join("\n", outcome.out()))
                    .contains("FAILED: 0 passed, 1 failed, 0 not run", "RoCE", "-Dverbena.faults", "<address>")
                    .containsPattern("Devices.providerIsListedAndWorks\n.*RdmaException")
                    .doesNotContain("127.0.");
        }
    }

    @Test
    void aCrashIsBlamedOnItsTestAndTheOthersStillRun() throws Exception {
        try (Run run = Run.startJvm(
                "report --provider iwarp --tests " + LONG_TEST + "|providerIsListed|devicesThatAreClosedFull")) {
            ProcessHandle tests = awaitLongTest(run);
            Path folder = folderOf(tests);
            signal(tests, "SEGV");
            Outcome outcome = run.finish();

            assertThat(outcome.status()).isOne();
            assertThat(String.join("\n", outcome.out()))
                    .contains("FAILED: 2 passed, 1 failed, 0 not run", "SIGSEGV")
                    .containsPattern(LONG_TEST + "\n +the JVM crashed");
            assertThat(folder).doesNotExist();
            assertThat(Path.of("hs_err_pid" + tests.pid() + ".log")).doesNotExist();
        }
    }

    @Test
    void aTestThatHangsTimesOut() throws Exception {
        try (Run run = Run.startJvm("report --provider iwarp --timeout 2 --tests " + LONG_TEST)) {
            ProcessHandle tests = awaitLongTest(run);
            signal(tests, "STOP");
            Outcome outcome = run.finish();

            assertThat(outcome.status()).isOne();
            assertThat(String.join("\n", outcome.out())).containsPattern(LONG_TEST + "\n +did not end within 2 s");
            assertThat(tests.isAlive()).isFalse();
        }
    }

    @Test
    void aSignalLeavesTheReportSoFarAndNothingElse() throws Exception {
        try (Run run = Run.startJvm("report --provider iwarp --tests " + LONG_TEST + "|perf")) {
            ProcessHandle tests = awaitLongTest(run);
            Path folder = folderOf(tests);
            Outcome outcome = run.stop();

            assertThat(outcome.status()).isOne();
            assertThat(String.join("\n", outcome.out()))
                    .contains("INCOMPLETE: 0 passed, 0 failed, 2 not run")
                    .containsPattern("the run was stopped\n +" + LONG_TEST + "\n +perf");
            assertThat(tests.isAlive()).isFalse();
            assertThat(folder).doesNotExist();
        }
    }

    private static ProcessHandle awaitLongTest(Run run) throws InterruptedException {
        for (int number = 1; !run.err.await("[" + number + '/').endsWith(LONG_TEST); number++) {}
        return run.process().children().findFirst().orElseThrow();
    }

    private static Path folderOf(ProcessHandle tests) {
        String option = "-Djava.io.tmpdir=";
        // The JDK gives no arguments for a command line as long as this one.
        Path folder = Stream.of(KernelFiles.read(Path.of("/proc/" + tests.pid() + "/cmdline"))
                        .orElseThrow()
                        .split("\0", -1))
                .filter(argument -> argument.startsWith(option))
                .map(argument -> Path.of(argument.substring(option.length())))
                .findFirst()
                .orElseThrow();
        assertThat(folder).isDirectory();
        return folder;
    }

    private static void signal(ProcessHandle process, String name) throws Exception {
        assertThat(new ProcessBuilder("sh", "-c", "kill -" + name + ' ' + process.pid())
                        .start()
                        .waitFor())
                .isZero();
    }
}
