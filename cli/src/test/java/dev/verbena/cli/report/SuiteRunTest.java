package dev.verbena.cli.report;

import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.cli.support.Output;
import java.io.PrintWriter;
import java.io.Writer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.DisabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;

/** A script plays the tests' JVM, to show what only a bad adapter would make it do. */
@DisabledOnOs(OS.WINDOWS)
class SuiteRunTest {
    private final TestResults results = new TestResults();
    private final Redactor redactor = new Redactor("", "");

    @TempDir
    Path folder;

    @Test
    void aTestThatIsNotRunIsNeitherPassedNorFailed() throws Exception {
        run("""
                printf '%s\\n' 'plan  A.a' 'plan  A.b' 'start A.a' 'ok    A.a (0 s)' 'start A.b [1] 0' 'skip  A.b [1] 0 (0 s)' \\
                    '        needs a relay' 'done  1 passed'""");

        assertThat(results.summary()).isEqualTo("PASSED: 1 passed, 0 failed, 1 not run");
        assertThat(results.omissions(redactor)).map(String::strip).containsExactly("needs a relay", "A.b [1] 0");
    }

    @Test
    void itGivesUpWhenNothingWorks() throws Exception {
        run("""
                for n in $(seq 30); do echo "plan  A.t$n"; done
                for n in $(seq 30); do echo "start A.t$n"; echo "FAIL  A.t$n (20 s)"; done""");

        assertThat(results.summary()).isEqualTo("FAILED: 0 passed, 10 failed, 20 not run");
        assertThat(results.omissions(redactor).getFirst()).contains("10 tests in a row had failed");
    }

    @Test
    void itGivesUpWhenEveryTestCrashes() throws Exception {
        run("""
                for n in $(seq 30); do echo "plan  A.t$n"; done
                for n in $(seq 30); do case "$* " in *" A.t$n "*) ;; *) echo "start A.t$n"; exit 134 ;; esac; done""");

        assertThat(results.summary()).isEqualTo("FAILED: 0 passed, 5 failed, 25 not run");
        assertThat(results.failures(redactor)).map(String::strip).containsSubsequence("A.t1", "A.t5");
    }

    @Test
    void aProcessThatDoesNotStartIsAFailureInItsOwnWords() throws Exception {
        run("echo 'no such class'; exit 1");

        assertThat(results.summary()).isEqualTo("FAILED: 0 passed, 1 failed, 0 not run");
        assertThat(results.failures(redactor).getLast()).contains("no such class");
    }

    private void run(String script) throws Exception {
        Path java = Files.writeString(folder.resolve("java"), "#!/bin/sh\n" + script);
        assertThat(java.toFile().setExecutable(true)).isTrue();
        PrintWriter nowhere = new PrintWriter(Writer.nullWriter());
        new SuiteRun(List.of(java.toString()), folder, Duration.ofMinutes(1), results, new Output(nowhere, nowhere))
                .run();
    }
}
