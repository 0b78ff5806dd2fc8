package dev.verbena.examples;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

/** Starts each example by its main method, in processes of its own, under the guard. */
@Timeout(value = 120, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
class ProgramsTest {
    private final List<Process> started = new ArrayList<>();

    @AfterEach
    void endProcesses() {
        started.forEach(Process::destroyForcibly);
    }

    @Test
    void echoPrintsTheReply() throws Exception {
        String port = portOf(start(Echo.class, "serve", "127.0.0.1", "0"));

        assertThat(outputOf(start(Echo.class, "ask", "127.0.0.1", port, "hello"), 0))
                .isEqualTo("hello");
    }

    @Test
    void fileTransferCopiesAFile(@TempDir Path folder) throws Exception {
        Path original = Files.writeString(folder.resolve("original"), "some text");
        Path copy = folder.resolve("copy");
        String port = portOf(start(FileTransfer.class, "serve", "127.0.0.1", "0", original.toString()));

        assertThat(outputOf(start(FileTransfer.class, "fetch", "127.0.0.1", port, copy.toString()), 0))
                .isEmpty();

        assertThat(copy).hasContent("some text");
    }

    @Test
    void blockServiceKeepsABlock() throws Exception {
        String port = portOf(start(BlockService.class, "serve", "127.0.0.1", "0"));

        assertThat(outputOf(start(BlockService.class, "write", "127.0.0.1", port, "7", "hello"), 0))
                .isEmpty();
        assertThat(outputOf(start(BlockService.class, "read", "127.0.0.1", port, "7"), 0))
                .isEqualTo("hello");
    }

    @Test
    void postAndPollRunsByItself() throws Exception {
        assertThat(outputOf(start(PostAndPoll.class), 0))
                .contains("arrived intact")
                .hasLineCount(1);
    }

    @Test
    void aMistakePrintsItsReportAndItsTwinPrintsNone() throws Exception {
        Class<?> mistake = Class.forName("dev.verbena.examples.mistakes.Overrun");

        assertThat(outputOf(start(mistake), 1))
                .containsOnlyOnce("guard, memory: ")
                .contains("Overrun.faulty");
        assertThat(outputOf(start(mistake, "corrected"), 0)).isEqualTo("the guard found nothing");
    }

    @Test
    void aWrongPortGetsOneLineWithTheUsage() throws Exception {
        assertThat(outputOf(start(Echo.class, "serve", "127.0.0.1", "http"), 2))
                .contains("'http'", "usage: Echo serve")
                .hasLineCount(1);
    }

    private Process start(Class<?> example, String... args) throws IOException {
        List<String> command = new ArrayList<>(List.of(
                Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                "-XX:TieredStopAtLevel=1",
                "-Dverbena.guard=true",
                "--enable-native-access=ALL-UNNAMED",
                "--class-path",
                System.getProperty("java.class.path"),
                example.getName()));
        command.addAll(List.of(args));
        ProcessBuilder builder = new ProcessBuilder(command).redirectErrorStream(true);
        // The JVM would announce these in the output.
        builder.environment().keySet().removeAll(List.of("JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS"));
        started.add(builder.start());
        return started.getLast();
    }

    private static String portOf(Process server) throws IOException {
        String line = server.inputReader(UTF_8).readLine();
        assertThat(line).startsWith("listening on 127.0.0.1:");
        return line.substring(line.lastIndexOf(':') + 1);
    }

    private static String outputOf(Process process, int expectedStatus) throws IOException, InterruptedException {
        String output = new String(process.getInputStream().readAllBytes(), UTF_8).strip();
        assertThat(process.waitFor()).as(output).isEqualTo(expectedStatus);
        return output;
    }
}
