package dev.verbena.cli;

import dev.verbena.cli.support.HostAndPort;
import java.io.IOException;
import java.io.PrintWriter;
import java.io.Reader;
import java.io.UncheckedIOException;
import java.net.InetSocketAddress;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;

/** A running command, on a thread or in a process. Closing ends it. */
public final class Run implements AutoCloseable {
    final Lines out = new Lines();
    public final Lines err = new Lines();

    private final CompletableFuture<Integer> status = new CompletableFuture<>();
    private Thread thread;
    private Process process;

    private Run() {}

    /** Runs {@code verbena} to its end. The arguments are split at spaces. */
    public static Outcome verbena(String arguments) {
        try (Run run = start(arguments)) {
            return run.finish();
        }
    }

    public static Run start(String arguments) {
        Run run = new Run();
        String[] words = arguments.isEmpty() ? new String[0] : arguments.split(" ");
        run.thread = Thread.ofPlatform().daemon().start(() -> {
            try (PrintWriter out = new PrintWriter(run.out, true);
                    PrintWriter err = new PrintWriter(run.err, true)) {
                run.status.complete(Main.run(out, err, words));
            }
        });
        return run;
    }

    public static Run startJvm(String arguments, String... jvmOptions) throws IOException {
        return startJvm(Main.class, arguments, jvmOptions);
    }

    public static Run startJvm(Class<?> main, String arguments, String... jvmOptions) throws IOException {
        return start(jvm(main, arguments, jvmOptions));
    }

    public static ProcessBuilder jvm(Class<?> main, String arguments, String... jvmOptions) {
        List<String> command = new ArrayList<>();
        command.add(Path.of(System.getProperty("java.home"), "bin", "java").toString());
        command.addAll(List.of("-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "--enable-native-access=ALL-UNNAMED"));
        command.addAll(List.of(jvmOptions));
        command.addAll(List.of("-cp", System.getProperty("java.class.path"), main.getName()));
        command.addAll(List.of(arguments.split(" ")));
        ProcessBuilder builder = new ProcessBuilder(command);
        // The JVM would announce these on standard error.
        builder.environment().keySet().removeAll(List.of("JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS"));
        return builder;
    }

    public static Run start(ProcessBuilder builder) throws IOException {
        Run run = new Run();
        run.process = builder.start();
        Thread out = Thread.ofPlatform().daemon().start(() -> copy(run.process.inputReader(), run.out));
        Thread.ofPlatform().daemon().start(() -> {
            try {
                copy(run.process.errorReader(), run.err);
                out.join();
                run.status.complete(run.process.waitFor());
            } catch (InterruptedException | UncheckedIOException e) {
                run.status.completeExceptionally(e);
            }
        });
        return run;
    }

    private static void copy(Reader from, Lines to) {
        try (from;
                to) {
            from.transferTo(to);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    /** Waits for a server's {@code listening} line, and returns its address. */
    public String address() throws InterruptedException {
        return err.await("listening ").substring("listening ".length());
    }

    public InetSocketAddress socketAddress() throws IOException, InterruptedException {
        return HostAndPort.parse(address()).resolve(0, null);
    }

    void type(String line) throws IOException {
        process.outputWriter().append(line).append('\n').flush();
    }

    public ProcessHandle process() {
        return process.toHandle();
    }

    public Outcome finish() {
        int ended = status.orTimeout(90, TimeUnit.SECONDS).join();
        return new Outcome(ended, out.all(), err.all());
    }

    /** Sends SIGTERM, or does to a thread what that would. */
    public Outcome stop() {
        if (process != null) {
            process().destroy();
        } else {
            thread.interrupt();
        }
        return finish();
    }

    @Override
    public void close() {
        if (process != null) {
            process().destroyForcibly();
        } else {
            stop();
        }
    }
}
