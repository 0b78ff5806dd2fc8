package dev.verbena.sdp;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.jar.JarOutputStream;
import java.util.jar.Manifest;
import java.util.stream.Stream;

/** A JVM of a test's own, with its standard output and error in one file. Closing kills it. */
final class Jvm implements AutoCloseable {
    static final String PROVIDER = "-Djava.nio.channels.spi.SelectorProvider=dev.verbena.sdp.SdpSelectorProvider";
    static final String EXPORT = "--add-exports=java.base/sun.nio.ch=ALL-UNNAMED";

    final Process process;
    private final Path output;

    Jvm(Path folder, String tool, List<String> arguments) throws IOException {
        ProcessBuilder builder = new ProcessBuilder(
                Path.of(System.getProperty("java.home"), "bin", tool).toString());
        builder.command().addAll(arguments);
        builder.environment().keySet().removeAll(List.of("JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS"));
        output = Files.createTempFile(folder, tool, null);
        process = builder.redirectErrorStream(true)
                .redirectOutput(output.toFile())
                .start();
    }

    /** Returns the flag for an agent's jar, since the real one is packed after the tests. */
    static String agent(Path folder) throws IOException {
        Manifest manifest = new Manifest(new ByteArrayInputStream(
                "Manifest-Version: 1.0\nPremain-Class: dev.verbena.sdp.premain.Premain\nCan-Retransform-Classes: true\n"
                        .getBytes(UTF_8)));
        new JarOutputStream(Files.newOutputStream(folder.resolve("agent.jar")), manifest).close();
        return "-javaagent:" + folder.resolve("agent.jar");
    }

    static List<String> arguments(List<String> flags, Class<?> main, String... arguments) {
        return Stream.of(
                        List.of(
                                "-XX:+UseSerialGC",
                                "-XX:TieredStopAtLevel=1",
                                "--enable-native-access=ALL-UNNAMED",
                                // Netty would warn on a machine that has only loopback.
                                "-Dio.netty.machineId=02:00:00:00:00:01",
                                "-Dverbena.sdp.quiet=true",
                                "-Dverbena.guard=true"),
                        flags,
                        List.of("-cp", System.getProperty("java.class.path"), main.getName()),
                        List.of(arguments))
                .flatMap(List::stream)
                .toList();
    }

    static List<String> run(Path folder, String tool, List<String> arguments) throws Exception {
        try (Jvm jvm = new Jvm(folder, tool, arguments)) {
            return jvm.finish();
        }
    }

    List<String> lines() throws IOException {
        return Files.readAllLines(output);
    }

    List<String> finish() throws Exception {
        assertThat(process.waitFor(Duration.ofSeconds(90)))
                .as(() -> output + " has ended")
                .isTrue();
        return lines();
    }

    @Override
    public void close() {
        process.destroyForcibly();
    }
}
