package dev.verbena.release.run;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The command line of {@code verbena run}. */
class LauncherTest {
    @TempDir
    Path folder;

    private Programs programs;

    @BeforeEach
    void setUp() {
        programs = new Programs(folder);
    }

    @Test
    void argumentsReachTheProgramUnchanged() throws Exception {
        assertThat(programs.run("printf", "[%s]", "--help", "two words", "*", "", "--", "$HOME")
                        .out())
                .isEqualTo("[--help][two words][*][][--][$HOME]");
    }

    @ParameterizedTest
    @CsvSource(
            delimiter = '|',
            value = {
                "-- no-such-program | 127 | cannot find the program 'no-such-program'",
                "--nonsense -- true | 2 | unknown option '--nonsense'",
                "--provider native -- true | 2 | provider",
                "--faults loss=much -- true | 2 | loss=much",
                "--faults ibv_reg_mr=ENOPE -- true | 2 | choose an error from [EPERM,",
                "--faults ibv_nothing=EIO -- true | 2 | the calls that can fail are ibv_post_send,",
                "--limits mlx9 -- true | 2 | adapters [bnxt_re, cxgb4, irdma, mlx5]",
                "--limits max_sge=0 -- true | 2 | max_sge must be at least 1",
                "--guard-skip leaks -- true | 2 | unknown check 'leaks'",
                "--guard-exit 0 -- true | 2 | from 1 to 255",
                "--bind 0.0.0.0 -- true | 2 | --bind takes one address",
                "--pcap . -- true | 2 | --pcap takes the name of a file"
            })
    void aMistakeIsNamedBeforeTheProgramStarts(String arguments, int status, String message) throws Exception {
        Programs.Outcome outcome = programs.run(arguments.split(" "));
        assertThat(outcome.err()).startsWith("verbena: ").contains(message).hasLineCount(1);
        assertThat(outcome.status()).isEqualTo(status);
    }

    @Test
    void eachChildOfAScriptGetsADeviceAndACapture() throws Exception {
        String guest = programs.compile("guest");
        String twice = "\"$0\" queries_start_no_jvm & \"$0\" queries_start_no_jvm && wait $!";
        programs.run("--pcap", "a b.pcap", "--", "sh", "-c", twice, guest).assertSucceeded();
        try (Stream<Path> files = Files.list(folder)) {
            assertThat(files.filter(file -> file.getFileName().toString().matches("a b-\\d+\\.pcap")))
                    .hasSize(2)
                    .allSatisfy(file ->
                            assertThat(Files.readString(file, ISO_8859_1)).contains("hello"));
        }
    }

    @Test
    void theBuildNamesThePackagesThatItLacks() throws Exception {
        programs.environment.put("CC", "no-such-compiler");
        Programs.Outcome outcome = programs.start(
                List.of(Programs.ROOT.resolve("run/build-library").toString()));
        assertThat(outcome.err()).contains("install gcc libc6-dev libibverbs-dev librdmacm-dev");
        assertThat(outcome.status()).isOne();
    }
}
