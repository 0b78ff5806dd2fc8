package dev.verbena.cli.report;

import dev.verbena.Verbena;
import dev.verbena.cli.perf.Measurement;
import dev.verbena.cli.support.SecondProcess;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.TimeoutException;

/** Runs the short set of {@code verbena perf} in another JVM, as one test of {@code verbena report}. */
final class PerfRun {
    static final String NAME = "perf";

    /** The lines that were measured, which after a failure are not all. */
    final List<String> table = new ArrayList<>();

    void run(TestedDevice device, Path folder, Duration timeout, TestResults results)
            throws IOException, InterruptedException {
        List<String> command = SecondProcess.javaCommand(Map.of());
        command.addAll(List.of(
                NAME,
                "--provider=" + device.info().provider(),
                "--device=" + device.info().name()));
        if (device.isAdapter()) {
            command.add("--bind=" + device.ipv4().getHostAddress());
        }
        ChildLog log = new ChildLog();
        long deadline = Verbena.nanoTime() + timeout.toNanos();
        try (ChildProcess child = new ChildProcess(command, folder)) {
            for (Optional<String> line = child.next(deadline); line.isPresent(); line = child.next(deadline)) {
                if (line.get().equals(Measurement.HEADING) || line.get().matches("(send|write|read) [\\w ,.-]+")) {
                    table.add("    " + line.get());
                } else {
                    log.add(line.get());
                }
            }
            int status = child.status();
            if (status == 0) {
                results.pass();
            } else if (Thread.interrupted()) {
                // A Ctrl-C that reaches perf first looks like a failure.
                throw new InterruptedException();
            } else {
                results.fail(NAME, log).add("ended with exit status " + status);
            }
        } catch (TimeoutException e) {
            results.fail(NAME, log).add("did not end within " + timeout.toSeconds() + " s; see --timeout");
        }
    }
}
