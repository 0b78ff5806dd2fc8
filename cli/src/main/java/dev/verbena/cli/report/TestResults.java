package dev.verbena.cli.report;

import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/** What became of each test of {@code verbena report}. */
final class TestResults {
    private static final int MAX_DETAILS = 24;

    private final List<Entry> failed = new ArrayList<>();
    private final List<Entry> notRun = new ArrayList<>();
    private int passed;
    private boolean incomplete;

    void pass() {
        passed++;
    }

    /** Takes what the test printed, which is shown last. */
    Entry fail(String test, ChildLog log) {
        failed.add(new Entry(test, new ArrayList<>(), log.take()));
        return failed.getLast();
    }

    /** For a test whose needs this host cannot meet. */
    Entry skip(String test) {
        notRun.add(new Entry(test, new ArrayList<>(), List.of()));
        return notRun.getLast();
    }

    /** For a test that should have run. It keeps the whole from passing. */
    void omit(String test, String reason) {
        skip(test).add(reason);
        incomplete = true;
    }

    boolean isEmpty() {
        return passed == 0 && failed.isEmpty() && notRun.isEmpty();
    }

    boolean hasPassed() {
        return passed > 0 && failed.isEmpty() && !incomplete;
    }

    String summary() {
        String verdict = hasPassed() ? "PASSED" : failed.isEmpty() ? "INCOMPLETE" : "FAILED";
        return verdict + ": " + passed + " passed, " + failed.size() + " failed, " + notRun.size() + " not run";
    }

    /** Returns each failed test, with its cause below it. */
    List<String> failures(Redactor redactor) {
        List<String> lines = new ArrayList<>();
        for (Entry entry : failed) {
            lines.add("    " + entry.test);
            Stream.concat(entry.details.stream(), entry.output.stream())
                    .forEach(detail -> lines.add("        " + redactor.redact(detail)));
        }
        return lines;
    }

    /** Returns each reason, with the tests below it that were not run for it. */
    List<String> omissions(Redactor redactor) {
        Map<String, List<String>> byReason = new LinkedHashMap<>();
        for (Entry entry : notRun) {
            byReason.computeIfAbsent(String.join(" ", entry.details), _ -> new ArrayList<>())
                    .add(entry.test);
        }
        List<String> lines = new ArrayList<>();
        byReason.forEach((reason, tests) -> {
            lines.add("    " + redactor.redact(reason));
            tests.forEach(test -> lines.add("        " + test));
        });
        return lines;
    }

    /** A test that did not pass, and the first lines of why. */
    record Entry(String test, List<String> details, List<String> output) {
        Entry add(String detail) {
            if (details.size() < MAX_DETAILS) {
                details.add(detail.strip());
            }
            return this;
        }
    }
}
