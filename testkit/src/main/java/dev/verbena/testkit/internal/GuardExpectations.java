package dev.verbena.testkit.internal;

import dev.verbena.GuardReport;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.stream.Stream;

/** Judges the guard's reports of one test. An unexpected report is a problem, and so is an expected one that is missing. Thread-safe. */
public final class GuardExpectations {
    private final List<GuardReport> unexpected = new CopyOnWriteArrayList<>();
    private final Set<Kind> allowed = ConcurrentHashMap.newKeySet();
    private final List<Kind> missing = new CopyOnWriteArrayList<>();

    /** Says that the test is about to break a rule on purpose, and must draw a report with this text. */
    public void expect(GuardReport.Check check, String text) {
        allow(check, text);
        missing.add(new Kind(check, text));
    }

    /** The same for a race, in which the rule may or may not be broken. */
    public void allow(GuardReport.Check check, String text) {
        allowed.add(new Kind(check, text));
    }

    public void onReport(GuardReport report) {
        missing.removeIf(kind -> kind.matches(report));
        if (allowed.stream().noneMatch(kind -> kind.matches(report))) {
            unexpected.add(report);
        }
    }

    public Stream<String> problems() {
        return Stream.concat(
                unexpected.stream().map(GuardReport::toString), missing.stream().map(Kind::absence));
    }

    private record Kind(GuardReport.Check check, String text) {
        boolean matches(GuardReport report) {
            return report.check() == check && report.message().contains(text);
        }

        String absence() {
            return "expected a guard report of kind " + check + (text.isEmpty() ? "" : " that says '" + text + "'")
                    + ", but none came";
        }
    }
}
