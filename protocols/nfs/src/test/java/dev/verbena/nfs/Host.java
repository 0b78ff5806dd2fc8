package dev.verbena.nfs;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.io.IOException;
import java.io.InterruptedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;

/** This machine's kernel and tools, as the judge of what a server should do. */
public final class Host {
    private Host() {}

    /** Skips the test unless it runs as root, and has these programs. */
    public static void assumeRootWith(String... programs) throws IOException {
        assumeTrue(Served.SELF == 0, "this needs root");
        for (String program : programs) {
            assumeTrue(status("command -v \"$1\"", program) == 0, "this needs " + program);
        }
    }

    /** Runs a script that must succeed, and returns its output. */
    public static String sh(String script, Object... arguments) throws IOException {
        Process shell = start(script, arguments);
        String output = new String(shell.getInputStream().readAllBytes(), UTF_8);
        assertThat(await(shell)).as(script + ": " + output).isZero();
        return output;
    }

    public static int status(String script, Object... arguments) throws IOException {
        Process shell = start(script, arguments);
        shell.getInputStream().readAllBytes();
        return await(shell);
    }

    /** Mounts something on a new directory, or skips the test where that is not allowed. Closing unmounts it. */
    public static AutoCloseable mount(String arguments, Path point) throws IOException {
        assumeRootWith("mount");
        Files.createDirectories(point);
        assumeTrue(status("mount " + arguments + " \"$1\"", point) == 0, "cannot mount " + arguments);
        return () -> sh("umount --lazy \"$1\"", point);
    }

    /** Returns what this process has open below a directory. */
    public static List<String> openBelow(Path directory) throws IOException {
        try (Stream<Path> descriptors = Files.list(Path.of("/proc/self/fd"))) {
            return descriptors
                    .map(Host::targetOf)
                    .filter(target -> target.startsWith(directory + "/"))
                    .toList();
        }
    }

    private static String targetOf(Path descriptor) {
        try {
            return Files.readSymbolicLink(descriptor).toString();
        } catch (IOException closedMeanwhile) {
            return "";
        }
    }

    private static Process start(String script, Object... arguments) throws IOException {
        List<String> command = new ArrayList<>(List.of("bash", "-ec", script, "bash"));
        Stream.of(arguments).map(String::valueOf).forEach(command::add);
        return new ProcessBuilder(command).redirectErrorStream(true).start();
    }

    private static int await(Process process) throws InterruptedIOException {
        try {
            return process.waitFor();
        } catch (InterruptedException e) {
            throw new InterruptedIOException();
        }
    }
}
