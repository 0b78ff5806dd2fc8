package dev.verbena.cli.report;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.verbena.Verbena;
import dev.verbena.cli.support.SecondProcess;
import dev.verbena.common.Threads;
import dev.verbena.common.Timeouts;
import java.io.IOException;
import java.io.Reader;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;

/** A JVM that may crash or hang, and the lines that it prints. For one thread. Closing kills it, and what it started. */
final class ChildProcess implements AutoCloseable {
    private static final int MAX_LINES = 256;
    private static final int MAX_LINE_LENGTH = 2000;
    private static final Duration END_WAIT = Duration.ofSeconds(3);

    /** Those of a JVM that got SIGHUP, SIGINT or SIGTERM. */
    private static final Set<Integer> STOPPED_STATUSES = Set.of(129, 130, 143);

    private final Process process;
    private final Thread reader;

    /** An empty entry is the end. */
    private final BlockingQueue<Optional<String>> lines = new ArrayBlockingQueue<>(MAX_LINES);

    /** Starts a {@code java} command so that it writes files only in {@code folder}, even if it crashes. */
    ChildProcess(List<String> java, Path folder) throws IOException {
        List<String> command = new ArrayList<>(java);
        command.addAll(
                1,
                List.of(
                        "-Djava.io.tmpdir=" + folder,
                        "-Dstdout.encoding=UTF-8",
                        "-XX:ErrorFile=" + folder.resolve("crash-%p.log"),
                        "-XX:-CreateCoredumpOnCrash",
                        "-XX:-DumpReplayDataOnError",
                        "-XX:-UsePerfData"));
        process = SecondProcess.start(command);
        reader = Threads.start("verbena-child-output", this::read);
    }

    private void read() {
        try {
            try (Reader in = process.inputReader(UTF_8)) {
                StringBuilder line = new StringBuilder();
                for (int c; (c = in.read()) >= 0; ) {
                    if (c == '\n') {
                        put(line);
                    } else if (line.length() < MAX_LINE_LENGTH) {
                        line.append((char) c);
                    }
                }
                put(line);
            } catch (IOException killed) {
                // A read error also ends the output.
            }
            lines.put(Optional.empty());
        } catch (InterruptedException closed) {
            // Nobody reads any more.
        }
    }

    private void put(StringBuilder line) throws InterruptedException {
        if (line.length() == MAX_LINE_LENGTH) {
            // Half of an address would not be redacted.
            line.setLength(line.lastIndexOf(" ") + 1);
        }
        if (!line.isEmpty()) {
            lines.put(Optional.of(line.toString()));
            line.setLength(0);
        }
    }

    /** Returns the next line that is not empty, or nothing at the end. The deadline is on {@link Verbena#nanoTime}. */
    Optional<String> next(long deadline) throws InterruptedException, TimeoutException {
        for (long left; (left = deadline - Verbena.nanoTime()) > 0; ) {
            Optional<String> line = lines.poll(left, TimeUnit.NANOSECONDS);
            if (line != null) {
                return line;
            }
        }
        throw new TimeoutException();
    }

    /** Closes its standard input, and returns what it prints in the next few seconds, up to a limit. */
    List<String> lastWords() throws IOException, InterruptedException {
        process.getOutputStream().close();
        long deadline = Verbena.nanoTime() + END_WAIT.toNanos();
        List<String> words = new ArrayList<>();
        try {
            for (Optional<String> line = next(deadline);
                    line.isPresent() && words.size() < MAX_LINES;
                    line = next(deadline)) {
                words.add(line.get());
            }
        } catch (TimeoutException frozen) {
            // The child printed nothing more.
        }
        return words;
    }

    /**
     * Returns its exit status once its output has ended, or -1 if it does not exit.
     *
     * @throws InterruptedException also if it was told to stop, since Ctrl-C may reach it before this process
     */
    int status() throws InterruptedException {
        int status = Timeouts.await(Timeouts.SILENCE_LIMIT, process::waitFor) ? process.exitValue() : -1;
        if (STOPPED_STATUSES.contains(status)) {
            throw new InterruptedException();
        }
        return status;
    }

    @Override
    public void close() {
        process.descendants().forEach(ProcessHandle::destroyForcibly);
        process.toHandle().destroyForcibly();
        reader.interrupt();
        Timeouts.awaitUninterruptibly(END_WAIT, process::waitFor);
    }
}
