package dev.verbena.benchmarks;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.concurrent.TimeUnit.NANOSECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;

import java.io.IOException;
import java.io.InterruptedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Predicate;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** A process that is read line by line, with deadlines. Closing ends it. */
final class Child implements AutoCloseable {
    /** What a process gets on top of the time that its measurement takes. */
    private static final int SLACK_SECONDS = 120;

    static final String LAUNCHER = System.getProperty("benchmarks.launcher", "./verbena");

    // JVM options that choose a path. A process is on the wire unless it is given another.
    static final String WIRE = "-Dverbena.shm=false";
    static final String SHARED_MEMORY = "-Dverbena.shm=true";
    static final String NIO = "-Dverbena.soft.sockets=nio";

    private static final Pattern LISTENING = Pattern.compile("^listening.*127\\.0\\.0\\.1:(\\d+)");
    static final String USER_OPTIONS = System.getenv().getOrDefault("VERBENA_OPTS", "");

    private final String name;
    private final Process process;
    private final BlockingQueue<Output> lines = new ArrayBlockingQueue<>(1024);
    private final Thread reader;
    private String lastWords = "nothing";

    Child(String name, List<String> command, Map<String, String> environment) throws IOException {
        ProcessBuilder builder = new ProcessBuilder(command).redirectErrorStream(true);
        builder.environment().putAll(environment);
        this.name = name;
        process = builder.start();
        reader = Thread.ofPlatform().daemon().start(this::readLines);
    }

    static Child verbena(String jvmOptions, String arguments) throws IOException {
        return verbena(words(arguments), jvmOptions);
    }

    static Child verbena(List<String> arguments, String jvmOptions) throws IOException {
        List<String> command = new ArrayList<>(List.of(LAUNCHER));
        command.addAll(arguments);
        return new Child(
                "verbena " + String.join(" ", arguments),
                command,
                Map.of("VERBENA_OPTS", String.join(" ", WIRE, jvmOptions, USER_OPTIONS)));
    }

    /** Starts a class of this module, with the collector that the verbena command uses. */
    static Child java(Class<?> main, List<String> options, Object... arguments) throws IOException {
        return java(List.of(), main, options, arguments);
    }

    /** @param prefix a command that runs the JVM, such as taskset */
    static Child java(List<String> prefix, Class<?> main, List<String> options, Object... arguments)
            throws IOException {
        List<String> command = new ArrayList<>(prefix);
        command.add(Path.of(System.getProperty("java.home"), "bin", "java").toString());
        if (!USER_OPTIONS.matches(".*-XX:\\+Use\\w+GC.*")) {
            command.add("-XX:+UseSerialGC");
        }
        command.add(WIRE);
        command.addAll(options);
        command.addAll(words(USER_OPTIONS));
        command.addAll(List.of(
                "--enable-native-access=dev.verbena.soft,dev.verbena.rdmacore",
                "--module-path=" + System.getProperty("jdk.module.path"),
                "--module=" + main.getModule().getName() + '/' + main.getName()));
        Stream.of(arguments).map(String::valueOf).forEach(command::add);
        return new Child(main.getSimpleName(), command, Map.of());
    }

    static void endAll() {
        ProcessHandle.current().descendants().forEach(ProcessHandle::destroyForcibly);
    }

    int awaitPort() throws IOException {
        Matcher matcher = LISTENING.matcher("");
        awaitLine(line -> matcher.reset(line).find(), 0);
        return Integer.parseInt(matcher.group(1));
    }

    /** For a server that buffers its output, and takes any connection for its client. So the kernel is asked. */
    void awaitListening(int port) throws IOException {
        Pattern listener = Pattern.compile(":%04X 0+:0000 0A ".formatted(port));
        long deadline = System.nanoTime() + SECONDS.toNanos(SLACK_SECONDS);
        while (!listener.matcher(Files.readString(Path.of("/proc/net/tcp"))).find()) {
            if (!isAlive() || System.nanoTime() - deadline > 0) {
                throw new IOException(name + " does not listen; run it by hand to see why");
            }
            LockSupport.parkNanos(Duration.ofMillis(10).toNanos());
        }
    }

    Figures awaitFigures(int expectedSeconds) throws IOException {
        return Figures.parse(awaitLine(line -> line.startsWith("{"), expectedSeconds));
    }

    /** Passes over other lines, and quotes the last of them if the wanted one never comes. */
    String awaitLine(Predicate<String> wanted, int expectedSeconds) throws IOException {
        return find(wanted, expectedSeconds).orElseThrow(() -> failure("ended early"));
    }

    void awaitSuccess(int expectedSeconds) throws IOException {
        find(_ -> false, expectedSeconds);
        if (process.onExit().orTimeout(SLACK_SECONDS, SECONDS).join().exitValue() != 0) {
            throw failure("failed");
        }
    }

    /** Returns nothing if the output ends first. */
    private Optional<String> find(Predicate<String> wanted, int expectedSeconds) throws IOException {
        long deadline = System.nanoTime() + SECONDS.toNanos(2L * expectedSeconds + SLACK_SECONDS);
        try {
            for (Output output; (output = lines.poll(deadline - System.nanoTime(), NANOSECONDS)) != null; ) {
                String line = output.line();
                if (line == null || wanted.test(line)) {
                    return Optional.ofNullable(line);
                }
                // A stack frame says less than the line above it.
                lastWords = line.startsWith("\t") || line.isBlank() ? lastWords : line;
            }
            throw failure("hangs");
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            throw new InterruptedIOException("interrupted while waiting for " + name);
        }
    }

    private IOException failure(String what) {
        return new IOException(name + ' ' + what + "; it said: " + lastWords);
    }

    void tell(String line) throws IOException {
        process.getOutputStream().write((line + '\n').getBytes(UTF_8));
        process.getOutputStream().flush();
    }

    long pid() {
        return process.pid();
    }

    /** Returns the processor time that it has had, in the kernel too. */
    Duration cpuTime() {
        return process.info().totalCpuDuration().orElseThrow();
    }

    boolean isAlive() {
        return process.isAlive();
    }

    /** Returns once the process is gone, so that it takes no time from the next measurement. */
    @Override
    public void close() {
        process.descendants().forEach(ProcessHandle::destroyForcibly);
        process.destroyForcibly().onExit().orTimeout(SLACK_SECONDS, SECONDS).join();
        reader.interrupt();
    }

    private void readLines() {
        try {
            try (var output = process.inputReader(UTF_8)) {
                for (String line; (line = output.readLine()) != null; ) {
                    lines.put(new Output(line));
                }
            } catch (IOException e) {
                lines.put(new Output(e.toString()));
            }
            lines.put(new Output(null));
        } catch (InterruptedException closed) {
            Thread.currentThread().interrupt();
        }
    }

    static List<String> words(String text) {
        return Pattern.compile("\\s+")
                .splitAsStream(text)
                .filter(word -> !word.isEmpty())
                .toList();
    }

    /** A line, or null at the end. */
    private record Output(@Nullable String line) {}
}
