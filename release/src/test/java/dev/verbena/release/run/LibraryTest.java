package dev.verbena.release.run;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** The verbs, as a C program sees them. */
class LibraryTest {
    @TempDir
    Path folder;

    private Programs programs;

    @BeforeEach
    void setUp() {
        programs = new Programs(folder);
    }

    @Test
    void rightProgramsWork() throws Exception {
        programs.assertPasses("transfers", programs.compile("transfers"));
    }

    @ParameterizedTest
    @ValueSource(strings = {"roce", "iwarp"})
    void theConnectionManagerWorks(String provider) throws Exception {
        programs.assertPasses("connections", programs.compile("connections"), "--provider", provider);
    }

    @Test
    void wrongCallsGetTheirErrorsAndAnExplanation() throws Exception {
        String errors = programs.compile("errors");
        assertThat(programs.assertPasses("errors", errors).err())
                .contains(
                        "verbena: ibv_modify_qp: attr_mask is wrong for going from RESET to INIT; missing: IBV_QP_ACCESS_FLAGS")
                .contains("lie outside its region of 16384")
                .doesNotContain("NOP", "Exception");

        programs.environment.put("VERBENA_OPTS", "-Dverbena.run.quiet=true");
        assertThat(programs.run("--", errors, "a_queue_pair_takes_only_legal_steps_and_work")
                        .assertSucceeded()
                        .err())
                .isEmpty();
    }

    @Test
    void theLibraryIsCleanUnderTheSanitizers() throws Exception {
        String[] sanitizers = {"-fsanitize=address,undefined", "-fno-sanitize-recover=all"};
        programs.libraries = folder.resolve("native");
        programs.environment.put("VERBENA_NATIVE", programs.libraries.toString());
        programs.environment.put("CFLAGS", "-O0 " + String.join(" ", sanitizers));
        programs.start(List.of(Programs.ROOT.resolve("run/build-library").toString()))
                .assertSucceeded();
        programs.assertPasses("errors", programs.compile("errors", sanitizers));
        for (String name : List.of("transfers", "connections")) {
            programs.assertPasses(name, programs.compile(name, sanitizers), "--guard");
        }
    }

    @Test
    void aProgramWithAddressSanitizerHearsOfItsOwnLeaksAlone() throws Exception {
        String guest = programs.compile("guest", "-fsanitize=address");
        assertThat(programs.run("--", guest, "leaks_1234_bytes").err())
                .contains("SUMMARY: AddressSanitizer: 1234 byte(s) leaked in 1 allocation(s)");
    }

    /** A program binds them as it loads. A symbol without a version fits any. */
    @ParameterizedTest
    @CsvSource({"x86_64, libibverbs.so", "aarch64, libibverbs.so", "x86_64, librdmacm.so", "aarch64, librdmacm.so"})
    void eachSymbolOfTheSystemsLibraryExists(String machine, String library) throws Exception {
        Path ours = Programs.NATIVE.resolve("linux-" + machine, library);
        assumeTrue(Files.exists(ours), "needs a compiler for " + machine);
        String theirs = programs.start(List.of("cc", "-print-file-name=" + library))
                .out()
                .strip();
        List<String> defined = symbolsOf(ours.toString());
        assertThat(symbolsOf(theirs))
                .hasSizeGreaterThan(60)
                .allMatch(symbol -> defined.contains(symbol) || defined.contains(symbol.replaceFirst("@@.*", "")));
    }

    /** Returns the functions in their default versions. The others are for programs from before 2007. */
    private List<String> symbolsOf(String library) throws Exception {
        return programs.start(List.of("nm", "-D", "--defined-only", library))
                .assertSucceeded()
                .out()
                .lines()
                .filter(line -> line.matches("\\w+ [TB] \\w+(@@.*)?"))
                .map(line -> line.substring(line.lastIndexOf(' ') + 1))
                .toList();
    }
}
