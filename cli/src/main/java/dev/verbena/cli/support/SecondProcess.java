package dev.verbena.cli.support;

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
import java.util.concurrent.ExecutionException;

/**
 * A server in a second JVM that is set up like this one. It ends when its standard input does, and the kernel closes that
 * pipe however this process dies.
 */
public final class SecondProcess implements AutoCloseable {
    public static final String OPTION = "--second-process";

    /** A name, not a class literal, since this package lies beneath that of the main class. */
    private static final String MAIN_CLASS = "dev.verbena.cli.Main";

    private static final Duration STOP_WAIT = Duration.ofSeconds(5);

    /** The JVM has made these part of its arguments already. */
    public static final List<String> OPTION_VARIABLES =
            List.of("JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS");

    /** The launcher sets the first itself, two debuggers cannot share a port, and two processes no capture. */
    private static final List<String> NOT_INHERITED =
            List.of("-Djdk.module.main", "-agentlib:jdwp", "-Xrunjdwp", "-Dverbena.pcap");

    private static final String GUARD_REPORT = Output.ERROR_PREFIX + "guard, ";

    private final Process process;
    private final CompletableFuture<Boolean> relayed = new CompletableFuture<>();
    private final CompletableFuture<HostAndPort> listening = new CompletableFuture<>();

    /** Starts {@code verbena} with these arguments, and these settings in place of the inherited ones. */
    public SecondProcess(List<String> arguments, Map<String, String> settings, Output output) throws IOException {
        List<String> command = javaCommand(settings);
        command.addAll(arguments);
        command.add(OPTION);
        ProcessBuilder builder = new ProcessBuilder(command).redirectErrorStream(true);
        OPTION_VARIABLES.forEach(builder.environment()::remove);
        process = builder.start();
        Thread.ofPlatform().name("verbena-second-process").daemon().start(() -> relay(output));
    }

    /** In the second process, has the calling thread interrupted once the first process has gone. */
    public static void stopWithParent() {
        Thread command = Thread.currentThread();
        Thread.ofPlatform().name("verbena-parent-watch").daemon().start(() -> {
            try {
                System.in.transferTo(OutputStream.nullOutputStream());
            } catch (IOException e) {
                // A broken pipe says the same as a closed one.
            }
            command.interrupt();
        });
    }

    /** Returns what starts {@code verbena} in a JVM like this one. The first word is the program. */
    public static List<String> javaCommand(Map<String, String> settings) {
        List<String> command = new ArrayList<>();
        command.add(Path.of(System.getProperty("java.home", ""), "bin", "java").toString());
        command.addAll(ManagementFactory.getRuntimeMXBean().getInputArguments());
        System.getProperties().stringPropertyNames().stream()
                .filter(name -> name.startsWith("verbena."))
                .map(name -> "-D" + name + '=' + System.getProperty(name))
                .filter(property -> !command.contains(property))
                .forEach(command::add);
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

    /** Passes on what the JVM and the guard print. The server's own lines are dropped, since the client reports the same events. */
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
                } else if (!line.startsWith(ThreadPerClientServer.SERVED)) {
                    output.log(line);
                }
            }
        } catch (IOException e) {
            error = String.valueOf(e.getMessage());
        }
        listening.completeExceptionally(new IOException(error));
        relayed.complete(true);
    }

    /** Waits until the server listens, and returns where. */
    public HostAndPort address() throws IOException {
        String remedy = "; or run the two ends by hand, with --listen and --connect";
        try {
            if (!Timeouts.await(Timeouts.SILENCE_LIMIT, Timeouts.forEndOf(listening))) {
                throw new IOException("the second process did not listen within " + Timeouts.SILENCE_LIMIT.toSeconds()
                        + " s; retry" + remedy);
            }
            return listening.get();
        } catch (ExecutionException e) {
            String cause = e.getCause() == null ? "" : ": " + e.getCause().getMessage();
            throw new IOException("the second process did not start" + cause + remedy, e);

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
