package dev.verbena.testkit;

import dev.verbena.GuardReport;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;

/** The guard reports that a test expects, and the failures that are collected while its testbed closes. */
final class TeardownChecks {
    private final List<Expected> expected = new CopyOnWriteArrayList<>();
    private final List<Throwable> problems = new ArrayList<>();

    void expect(GuardReport.Check check, String text) {
        expected.add(new Expected(check, text));
    }

    /** Runs one step of closing, whose failure must not keep the others from running. */
    void attempt(AutoCloseable step) {
        try {
            step.close();
        } catch (Exception | AssertionError e) {
            problems.add(e);
        }
    }

    /** Throws an {@link AssertionError} that lists all that is wrong, if anything is. */
    void deliver(List<GuardReport> reports) {
        List<String> lines = new ArrayList<>();
        reports.stream()
                .filter(report -> expected.stream().noneMatch(wanted -> wanted.matches(report)))
                .forEach(report -> lines.add(report.toString()));
        expected.stream()
                .filter(wanted -> reports.stream().noneMatch(wanted::matches))
                .forEach(wanted -> lines.add("expected a guard report of kind " + wanted.check
                        + (wanted.text.isEmpty() ? "" : " that says '" + wanted.text + "'") + ", but none came"));
        problems.forEach(problem -> lines.add(problem instanceof AssertionError ? problem.getMessage() : "" + problem));
        if (!lines.isEmpty()) {
            AssertionError failure = new AssertionError(String.join("\n", lines));
            problems.forEach(failure::addSuppressed);
            throw failure;
        }
    }

    private record Expected(GuardReport.Check check, String text) {
        boolean matches(GuardReport report) {
            return report.check() == check && report.message().contains(text);
        }
    }
}
