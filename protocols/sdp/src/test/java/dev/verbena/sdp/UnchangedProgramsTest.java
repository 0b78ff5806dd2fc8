package dev.verbena.sdp;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.ByteArrayInputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.jar.JarOutputStream;
import java.util.jar.Manifest;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Moves {@link Programs} over from outside, in a JVM of their own. */
class UnchangedProgramsTest {
    private static final String LOOPBACK = "-Dverbena.sdp.rules=bind 127.0.0.1 *; connect 127.0.0.0/8 1024-*";
    private static final String PROVIDER =
            "-Djava.nio.channels.spi.SelectorProvider=dev.verbena.sdp.SdpSelectorProvider";
    private static final String EXPORT = "--add-exports=java.base/sun.nio.ch=ALL-UNNAMED";

    @TempDir
    static Path folder;

    private static String agent;
    private static String keyStore;

    @BeforeAll
    static void makeAnAgentAndAKey() throws Exception {
        // The real jar is packed after the tests.
        agent = "-javaagent:" + folder.resolve("agent.jar");
        Manifest manifest = new Manifest(new ByteArrayInputStream(
                "Manifest-Version: 1.0\nPremain-Class: dev.verbena.sdp.agent.SdpAgent\n".getBytes(UTF_8)));
        new JarOutputStream(Files.newOutputStream(folder.resolve("agent.jar")), manifest).close();
        keyStore = folder.resolve("keys").toString();
        run(
                "keytool",
                List.of(
                        "-genkeypair",
                        "-keyalg",
                        "EC",
                        "-dname",
                        "CN=test",
                        "-storepass",
                        "password",
                        "-keystore",
                        keyStore));
    }

    private static List<String> run(String tool, List<String> arguments) throws Exception {
        ProcessBuilder builder = new ProcessBuilder(
                Path.of(System.getProperty("java.home"), "bin", tool).toString());
        builder.command().addAll(arguments);
        builder.environment().keySet().removeAll(List.of("JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS"));
        Path output = Files.createTempFile(folder, tool, null);
        Process process = builder.redirectErrorStream(true)
                .redirectOutput(output.toFile())
                .start();
        try {
            assertThat(process.waitFor(Duration.ofSeconds(90)))
                    .as(() -> output + " has ended")
                    .isTrue();
            return Files.readAllLines(output);
        } finally {
            process.destroyForcibly();
        }
    }

    private static List<String> programs(List<String> flags, String... names) throws Exception {
        return run(
                "java",
                Stream.of(
                                List.of(
                                        "-XX:+UseSerialGC",
                                        "-XX:TieredStopAtLevel=1",
                                        "--enable-native-access=ALL-UNNAMED",
                                        // Netty would warn on a machine that has only loopback.
                                        "-Dio.netty.machineId=02:00:00:00:00:01",
                                        "-Dverbena.guard=true"),
                                flags,
                                List.of("-cp", System.getProperty("java.class.path"), Programs.class.getName()),
                                List.of(names))
                        .flatMap(List::stream)
                        .toList());
    }

    private static void assertCarried(List<String> lines, int programs) {
        assertThat(lines)
                .hasSize(programs)
                .allSatisfy(line -> assertThat(Long.parseLong(line)).isGreaterThanOrEqualTo(2L * Programs.DATA.length));
    }

    @ParameterizedTest
    @ValueSource(strings = {"provider=iwarp", "provider=roce", "soft.sockets=nio"})
    void theAgentMovesHttpTlsAndNetty(String setting) throws Exception {
        assertCarried(programs(List.of(agent, LOOPBACK, "-Dverbena." + setting), "http", keyStore, "netty", "hook"), 5);
    }

    @Test
    void otherAddressesKeepTcp() throws Exception {
        assertThat(programs(
                        List.of(agent, "-Dverbena.sdp.rules=connect 192.0.2.0/24 *; bind * 1-9"),
                        "http",
                        keyStore,
                        "netty",
                        "socket"))
                .containsExactly("0", "0", "0", "0");
    }

    @Test
    void thePropertyAloneMovesChannels() throws Exception {
        assertCarried(programs(List.of(PROVIDER, EXPORT, LOOPBACK), "http", "netty"), 2);
    }

    @Test
    void aMissingFlagOrRuleIsNamed() throws Exception {
        assertThat(programs(List.of(PROVIDER, LOOPBACK), "http")).anyMatch(line -> line.contains(EXPORT));
        assertThat(programs(List.of(agent), "http")).singleElement().asString().contains("-Dverbena.sdp.rules=");
    }
}
