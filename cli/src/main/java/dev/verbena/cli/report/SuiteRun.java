package dev.verbena.cli.report;

import dev.verbena.Verbena;
import dev.verbena.cli.support.Output;
import dev.verbena.common.Timeouts;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.TimeoutException;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * Runs the provider suite in another JVM, and reads the lines that the test kit's {@code ResultPrinter} defines. If a test
 * crashes that JVM or hangs, it has failed, and a new JVM goes on with the next method.
 */
final class SuiteRun {
    static final String NAME = "the provider suite";
    static final String STOPPED = "the run was stopped";

    /** Where nothing works, each failure may take 20 s, and the whole suite hours. */
    static final int MAX_FAILURES_IN_A_ROW = 10;

    static final int MAX_PROCESSES = 5;

    private static final String INDENT = "        ";
    private static final Pattern EVENT =
            Pattern.compile("(plan |start|ok   |FAIL |skip |done ) ((\\S+).*?)(?: \\(\\d+ s\\))?");

    private final List<String> command;
    private final Path folder;
    private final Duration timeout;
    private final TestResults results;
    private final Output output;
    private final ChildLog log = new ChildLog();
    private final Set<String> planned = new LinkedHashSet<>();
    private final Set<String> begun = new LinkedHashSet<>();
    private final Set<String> failedInARow = new LinkedHashSet<>();

    private @Nullable String running;

    /** The result that indented lines belong to. */
    private TestResults.@Nullable Entry last;

    private long deadline;

    SuiteRun(List<String> command, Path folder, Duration timeout, TestResults results, Output output) {
        this.command = command;
        this.folder = folder;
        this.timeout = timeout;
        this.results = results;
        this.output = output;
    }

    /** Gives each test a result, even if it is interrupted. */
    void run() throws IOException, InterruptedException {
        String reason = "the tests' process was lost " + MAX_PROCESSES + " times";
        try {
            for (int count = 0; count < MAX_PROCESSES; count++) {
                int before = begun.size();
                if (runProcess() || begun.size() == before || begun.containsAll(planned)) {
                    reason = isHopeless()
                            ? MAX_FAILURES_IN_A_ROW + " tests in a row had failed"
                            : "the tests' process did not get to it";
                    break;
                }
            }
        } catch (InterruptedException e) {
            reason = STOPPED;
            if (running != null || begun.containsAll(planned)) {
                results.omit(running != null ? running : NAME, reason);
            }
            throw e;
        } finally {
            planned.removeAll(begun);
            for (String method : planned) {
                results.omit(method, reason);
            }
        }
    }

    private boolean isHopeless() {
        return failedInARow.size() >= MAX_FAILURES_IN_A_ROW;
    }

    /** Returns false if the process was lost. */
    private boolean runProcess() throws IOException, InterruptedException {
        List<String> arguments = new ArrayList<>(command);
        arguments.addAll(begun);
        try (ChildProcess child = new ChildProcess(arguments, folder)) {
            awaitNextTest();
            try {
                for (Optional<String> line = child.next(deadline); line.isPresent(); line = child.next(deadline)) {
                    if (!accept(line.get())) {
                        return true;
                    }
                }
                lose("the JVM crashed, with exit status " + child.status());
            } catch (TimeoutException e) {
                List<String> stack = child.lastWords();
                String late = "did not end within " + timeout.toSeconds() + " s; see --timeout";
                TestResults.Entry hung = lose(running == null ? "the JVM hung" : late);
                stack.stream().filter(line -> line.startsWith(INDENT)).forEach(hung::add);
            }
            return false;
        }
    }

    /** Returns false when no more lines are wanted. */
    private boolean accept(String line) {
        Matcher event = EVENT.matcher(line);
        if (!event.matches()) {
            if (last != null && line.startsWith(INDENT)) {
                last.add(line);
            } else {
                log.add(line);
            }
            return true;
        }
        String test = event.group(2);
        String method = event.group(3);
        last = null;
        switch (event.group(1).strip()) {
            case "plan" -> planned.add(method);
            case "start" -> {
                return start(test, method);
            }
            case "ok" -> {
                results.pass();
                failedInARow.clear();
                finish(method);
            }
            case "skip" -> {
                last = results.skip(test);
                finish(method);
            }
            case "FAIL" -> {
                output.log("failed: " + test);
                last = results.fail(test, log);
                failedInARow.add(method);
                finish(method);
            }
            default -> {
                return false;
            }
        }
        return true;
    }

    private boolean start(String test, String method) {
        if (!begun.contains(method)) {
            if (isHopeless()) {
                return false;
            }
            begun.add(method);
            output.log("[" + begun.size() + '/' + planned.size() + "] " + method);
        }
        running = test;
        deadline = Verbena.nanoTime() + timeout.toNanos();
        return true;
    }

    private void finish(String method) {
        if (planned.contains(method)) {
            begun.add(method);
        }
        log.take();
        awaitNextTest();
    }

    private void awaitNextTest() {
        running = null;
        deadline = Verbena.nanoTime() + Timeouts.SILENCE_LIMIT.toNanos();
    }

    private TestResults.Entry lose(String how) {
        String test = running != null
                ? running
                : NAME + (begun.isEmpty() ? "" : ", after " + List.copyOf(begun).getLast());
        output.log("failed: " + test);
        if (running != null && running.contains(" [")) {
            results.omit(
                    running.substring(0, running.indexOf(' ')) + ", any later cases",
                    "an earlier case had ended the JVM");
        }
        running = null;
        last = null;
        return results.fail(test, log).add(how);
    }
}
