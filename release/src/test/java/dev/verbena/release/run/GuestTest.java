package dev.verbena.release.run;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;

/** What a program keeps although a JVM runs inside it. */
class GuestTest {
    @TempDir
    static Path folder;

    private static String guest;

    private final Programs programs = new Programs(folder);

    @BeforeAll
    static void compile() throws Exception {
        guest = new Programs(folder).compile("guest");
    }

    static List<String> casesThatJudgeThemselves() throws IOException {
        List<String> all = Programs.casesOf("guest");
        return all.subList(0, all.indexOf("exits_with_7_and_copies_its_input"));
    }

    @ParameterizedTest
    @MethodSource("casesThatJudgeThemselves")
    void aCasePasses(String name) throws Exception {
        Programs.Outcome outcome = programs.run("--", guest, name).assertSucceeded();
        assertThat(outcome.out()).isEqualTo("ok " + name + '\n');
        assertThat(outcome.err()).matches(name.contains("forked_late") ? "verbena: .* was forked after .*\n" : "");
    }

    @Test
    void theStreamsAndTheStatusAreThePrograms() throws Exception {
        programs.input = "from the user\n";
        assertThat(programs.run("--", guest, "exits_with_7_and_copies_its_input"))
                .isEqualTo(new Programs.Outcome(7, programs.input, ""));
    }

    @ParameterizedTest
    @CsvSource({"crashes, 139", "is_terminated, 143", "writes_to_a_closed_pipe, 141", "leaves_main_by_pthread_exit, 0"})
    void itEndsAsItWouldWithoutAJvm(String name, int status) throws Exception {
        assertThat(programs.run("--", guest, name)).isEqualTo(new Programs.Outcome(status, "", ""));
        try (Stream<Path> files = Files.list(folder)) {
            assertThat(files).noneMatch(file -> file.toString().contains("hs_err"));
        }
    }
}
