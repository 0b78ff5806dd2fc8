package dev.verbena.release;

import static dev.verbena.release.Checkout.ROOT;
import static dev.verbena.release.Checkout.VERSION;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.stream.Stream;

/** What a JVM did under the packaged agent. */
record AgentRun(int status, List<String> output, List<String> errors) {
    static final Path LIB = ROOT.resolve("cli/target/lib");
    static final String AGENT = "-javaagent:" + jar(LIB, "sdp");
    static final String LOOPBACK = "bind 127.0.0.1 *; connect 127.0.0.1 *";
    static final String RULES = "-Dverbena.sdp.rules=" + LOOPBACK;

    static Path jar(Path folder, String name) {
        return folder.resolve("verbena-" + name + '-' + VERSION + ".jar");
    }

    static AgentRun java(Path folder, String... arguments) throws IOException, InterruptedException {
        return of(
                folder,
                "",
                Stream.concat(
                                Stream.of(Checkout.JAVA, "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"),
                                Stream.of(arguments))
                        .toArray(String[]::new));
    }

    static AgentRun of(Path folder, String toolOptions, String... command) throws IOException, InterruptedException {
        Path output = Files.createTempFile(folder, "output", null);
        Path errors = Files.createTempFile(folder, "errors", null);
        ProcessBuilder builder = new ProcessBuilder(command)
                .directory(folder.toFile())
                .redirectOutput(output.toFile())
                .redirectError(errors.toFile());
        builder.environment().keySet().removeAll(List.of("JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS"));
        if (!toolOptions.isEmpty()) {
            builder.environment().put("JAVA_TOOL_OPTIONS", toolOptions);
        }
        Process process = builder.start();
        try {
            assertThat(process.waitFor(Duration.ofSeconds(90)))
                    .as("%s has ended", List.of(command))
                    .isTrue();
            return new AgentRun(
                    process.exitValue(),
                    Files.readAllLines(output),
                    Files.readAllLines(errors).stream()
                            .filter(line -> !line.startsWith("Picked up JAVA_TOOL_OPTIONS"))
                            .toList());
        } finally {
            process.destroyForcibly();
        }
    }

    /** Also asserts that the program succeeded, and that the JVM gave no warning. */
    AgentRun printed(String... lines) {
        assertThat(output).as("%s", this).containsExactly(lines);
        assertThat(status).as("%s", this).isZero();
        assertThat(errors).allMatch(line -> line.startsWith("verbena: "));
        return this;
    }

    AgentRun saidOnce(String text) {
        assertThat(errors)
                .as("%s", this)
                .filteredOn(line -> line.contains(text))
                .hasSize(1);
        return this;
    }

    AgentRun neverSaid(String text) {
        assertThat(errors).noneMatch(line -> line.contains(text));
        return this;
    }
}
