package dev.verbena.release.run;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;

/** Compiles the C programs of {@code run/src/test/c} against the system's libraries, and runs them by the launcher's own functions. */
final class Programs {
    static final Path ROOT = Path.of("..").toAbsolutePath().normalize();
    static final Path SOURCES = ROOT.resolve("run/src/test/c");
    static final Path EXAMPLES = ROOT.resolve("run/examples");
    static final Path NATIVE = ROOT.resolve("run/target/native");
    static final String MACHINE = System.getProperty("os.arch").replace("amd64", "x86_64");

    /** What {@code ./verbena} does, but that it never builds. */
    private static final String LAUNCHER = """
            set -euo pipefail
            . "$0/scripts/find-jdk.sh"; . "$0/scripts/launch.sh"; . "$0/scripts/run.sh"
            is_run "${@:2}" && exec_program "$0/cli/target/lib" "$1"
            """;

    final Map<String, String> environment = new HashMap<>();
    Path libraries = NATIVE;
    String input = "";

    private final Path folder;

    Programs(Path folder) {
        assumeTrue(Files.isDirectory(NATIVE.resolve("linux-" + MACHINE)), "needs a C compiler and rdma-core's headers");
        this.folder = folder;
    }

    static List<String> casesOf(String name) throws IOException {
        return Pattern.compile("(?m)^CASE\\((\\w+)\\)")
                .matcher(Files.readString(SOURCES.resolve(name + ".c")))
                .results()
                .map(match -> match.group(1))
                .toList();
    }

    /** Returns the path of a program with cases. */
    String compile(String name, String... flags) throws Exception {
        List<String> all = new ArrayList<>(List.of(flags));
        all.add(SOURCES.resolve("harness.c").toString());
        return compile(SOURCES.resolve(name + ".c"), all);
    }

    String compile(Path source, List<String> more) throws Exception {
        String program = folder.resolve(source.getFileName().toString().replace(".c", ""))
                .toString();
        List<String> command = new ArrayList<>(
                List.of("cc -std=gnu17 -D_GNU_SOURCE -g -Wall -Wextra -Wno-unused-parameter -Werror -o".split(" ")));
        command.addAll(
                List.of(program, source.toString(), EXAMPLES.resolve("ends.c").toString()));
        command.addAll(more);
        command.addAll(List.of("-libverbs", "-lrdmacm", "-lpthread"));
        start(command).assertSucceeded();
        return program;
    }

    /** Takes what follows {@code verbena run}. */
    Outcome run(String... arguments) throws Exception {
        List<String> command =
                new ArrayList<>(List.of("bash", "-c", LAUNCHER, ROOT.toString(), libraries.toString(), "run"));
        command.addAll(List.of(arguments));
        return start(command);
    }

    /** Runs all the cases of a program in one process. */
    Outcome assertPasses(String name, String program, String... options) throws Exception {
        List<String> arguments = new ArrayList<>(List.of(options));
        arguments.addAll(List.of("--", program));
        Outcome outcome = run(arguments.toArray(String[]::new)).assertSucceeded();
        assertThat(outcome.out.lines())
                .containsExactlyInAnyOrderElementsOf(
                        casesOf(name).stream().map(each -> "ok " + each).toList());
        return outcome;
    }

    Outcome start(List<String> command) throws Exception {
        Path out = Files.createTempFile(folder, "out", null);
        Path err = Files.createTempFile(folder, "err", null);
        ProcessBuilder builder = new ProcessBuilder(command)
                .directory(folder.toFile())
                .redirectInput(Files.writeString(folder.resolve("in"), input).toFile())
                .redirectOutput(out.toFile())
                .redirectError(err.toFile());
        builder.environment().keySet().removeIf(name -> name.matches(".*JAVA.*OPTIONS|VERBENA_.*"));
        builder.environment().put("JAVA_HOME", System.getProperty("java.home"));
        builder.environment().putAll(environment);
        Process process = builder.start();
        try {
            return new Outcome(process.waitFor(), Files.readString(out), Files.readString(err));
        } finally {
            process.descendants().forEach(ProcessHandle::destroyForcibly);
            process.destroyForcibly();
        }
    }

    record Outcome(int status, String out, String err) {
        Outcome assertSucceeded() {
            assertThat(status).as(out + err).isZero();
            return this;
        }
    }
}
