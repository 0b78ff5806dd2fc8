package dev.verbena.cli.support;

import dev.verbena.common.Threads;
import dev.verbena.common.Timeouts;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.io.OutputStream;
import java.lang.management.ManagementFactory;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;

/**
 * A server in a second JVM that is set up like this one. It ends when its standard input does, and the kernel closes that
 * pipe however this process dies.
 */
public final class SecondProcess implements AutoCloseable {
    public static final String OPTION = "--second-process";

    /** A name, not a class literal, since this package lies beneath that of the main class. */
    private static final String MAIN_CLASS = "dev.verbena.cli.Main";

    private static final Duration STOP_WAIT = Duration.ofSeconds(5);

    /** The launcher sets the first itself, two debuggers cannot share a port, and two processes no capture. */
    private static final List<String> NOT_INHERITED =
            List.of("-Djdk.module.main", "-agentlib:jdwp", "-Xrunjdwp", "-Dverbena.pcap");

    private static final String GUARD_REPORT = Output.ERROR_PREFIX + "guard, ";
    private static final String REMEDY = "; or run the two ends by hand, with --listen and --connect";

    private final Process process;
    private final CompletableFuture<?> relayed;
    private final CompletableFuture<HostAndPort> listening = new CompletableFuture<>();

    /** Starts {@code verbena} with these arguments, and these settings in place of the inherited ones. */
    public SecondProcess(List<String> arguments, Map<String, String> settings, Output output) throws IOException {
        List<String> command = javaCommand(settings);
        command.addAll(arguments);
        command.add(OPTION);
        process = start(command);
        relayed =
                CompletableFuture.runAsync(() -> relay(output), task -> Threads.start("verbena-second-process", task));
    }

    /** Starts a JVM whose errors join its output. */
    public static Process start(List<String> command) throws IOException {
        ProcessBuilder builder = new ProcessBuilder(command).redirectErrorStream(true);
        // This JVM has made these part of its arguments already.
        List.of("JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS").forEach(builder.environment()::remove);
        return builder.start();
    }

    /** In the second process, has the calling thread interrupted once the first process has gone. */
    public static void stopWithParent() {
        Thread command = Thread.currentThread();
        Threads.start("verbena-parent-watch", () -> {
            try {
                System.in.transferTo(OutputStream.nullOutputStream());
            } catch (IOException e) {
                // A broken pipe says the same as a closed one.
            }
            command.interrupt();
        });
    }

    /** Returns the start of a command: this JVM's program, some options, and this JVM's settings of Verbena. */
    public static List<String> javaWithSettings(List<String> options) {
        List<String> command = new ArrayList<>(options);
        command.addFirst(
                Path.of(System.getProperty("java.home", ""), "bin", "java").toString());
        System.getProperties().stringPropertyNames().stream()
                .filter(name -> name.startsWith("verbena."))
                .map(name -> "-D" + name + '=' + System.getProperty(name))
                .filter(property -> !options.contains(property))
                .forEach(command::add);
        return command;
    }

    /** Returns what starts {@code verbena} in a JVM like this one. The first word is the program. */
    public static List<String> javaCommand(Map<String, String> settings) {
        List<String> command =
                javaWithSettings(ManagementFactory.getRuntimeMXBean().getInputArguments());
        command.removeIf(argument -> NOT_INHERITED.stream().anyMatch(argument::startsWith));
        settings.forEach((key, value) -> command.add("-Dverbena." + key + '=' + value));
        Module module = SecondProcess.class.getModule();
        if (module.isNamed()) {
            // The module path is among the JVM's arguments, and the class path is not.
            command.addAll(List.of("--module", module.getName() + '/' + MAIN_CLASS));
        } else {
            command.addAll(List.of("--class-path", System.getProperty("java.class.path", "."), MAIN_CLASS));
        }
        return command;
    }

    /**
     * Passes on what the JVM and the guard print. The server's own lines are dropped, since the client reports the same events. The second
     * process starts no server log, so those lines begin as an error does.
     */
    private void relay(Output output) {
        String error = "it ended without a word";
        try (BufferedReader lines = process.inputReader()) {
            for (String line; (line = lines.readLine()) != null; ) {
                if (line.startsWith(ThreadPerClientServer.LISTENING)) {
                    listening.complete(HostAndPort.parse(line.substring(ThreadPerClientServer.LISTENING.length())));
                } else if (line.startsWith(GUARD_REPORT)) {
                    output.error("second process: " + line.substring(Output.ERROR_PREFIX.length()));
                } else if (line.startsWith(Output.ERROR_PREFIX)) {
                    error = line.substring(Output.ERROR_PREFIX.length());
                } else {
                    output.log(line);
                }
            }
        } catch (IOException e) {
            error = String.valueOf(e.getMessage());
        }
        listening.completeExceptionally(new IOException("the second process did not start: " + error + REMEDY));
    }

    /** Waits until the server listens, and returns where. */
    public HostAndPort address() throws IOException {
        try {
            if (!Timeouts.await(Timeouts.SILENCE_LIMIT, Timeouts.forEndOf(listening))) {
                throw new IOException("the second process did not listen within " + Timeouts.SILENCE_LIMIT.toSeconds()
                        + " s; retry" + REMEDY);
            }
            return Threads.await(listening);
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            throw new InterruptedIOException("stopped before the end");
        }
    }

    @Override
    public void close() throws IOException {
        try {
            process.getOutputStream().close();
            Timeouts.awaitUninterruptibly(STOP_WAIT, process::waitFor);
            // The guard reports leaks last of all.
            Timeouts.awaitUninterruptibly(Duration.ofSeconds(1), Timeouts.forEndOf(relayed));
        } finally {
            process.destroyForcibly();
        }
    }
}
