package dev.verbena.testkit.suite;

import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.GuardReport;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.Consumer;
import java.util.logging.Logger;

/** Collects the guard's reports during one test. An unexpected report fails the test, and so does an expected one that is missing. */
final class GuardExpectations implements Consumer<GuardReport>, AutoCloseable {
    private final Logger log = Logger.getLogger("dev.verbena");
    private final List<GuardReport> unexpected = new CopyOnWriteArrayList<>();
    private final Set<Kind> allowed = ConcurrentHashMap.newKeySet();
    private final Set<Kind> missing = ConcurrentHashMap.newKeySet();

    GuardExpectations() {
        // Reports that fail the test are listed in its failure.
        log.setFilter(entry -> !String.valueOf(entry.getMessage()).startsWith("guard, "));
    }

    /** Says that the test is about to break a rule on purpose, and must draw a report with this text. */
    void expect(GuardReport.Check check, String text) {
        allow(check, text);
        missing.add(new Kind(check, text));
    }

    /** The same for a race, in which the rule may or may not be broken. */
    void allow(GuardReport.Check check, String text) {
        allowed.add(new Kind(check, text));
    }

    /** Says that the test closes a device with objects open on it. */
    void expectLeaks() {
        expect(GuardReport.Check.LEAK, "still open");
    }

    @Override
    public void accept(GuardReport report) {
        missing.removeIf(kind -> kind.matches(report));
        if (allowed.stream().noneMatch(kind -> kind.matches(report))) {
            unexpected.add(report);
        }
    }

    @Override
    public void close() {
        log.setFilter(null);
        assertThat(unexpected).as("the guard's reports").isEmpty();
        assertThat(missing).as("reports that were expected and did not come").isEmpty();
    }

    private record Kind(GuardReport.Check check, String text) {
        boolean matches(GuardReport report) {
            return report.check() == check && report.message().contains(text);
        }
    }
}
