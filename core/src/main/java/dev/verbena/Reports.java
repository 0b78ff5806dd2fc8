package dev.verbena;

import dev.verbena.guard.Callbacks;
import dev.verbena.guard.Finding;
import dev.verbena.guard.GuardEvent;
import dev.verbena.internal.Log;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.regex.Pattern;

/** Folds findings into reports, and passes those on. Nothing that goes wrong here reaches the program. */
final class Reports implements Consumer<Finding> {
    private static final int MAX_REPORTS = 256;
    private static final Pattern POWER_OF_TEN = Pattern.compile("10*");

    private final Consumer<? super GuardReport> listener;
    private final Map<String, GuardReport> reports = new LinkedHashMap<>();

    Reports(Consumer<? super GuardReport> listener) {
        this.listener = listener;
    }

    @Override
    public void accept(Finding finding) {
        attempt(() -> Callbacks.ofThisThread().onGuardsTime(() -> report(finding)));
    }

    private void report(Finding finding) {
        GuardReport report = fold(finding);
        long count = report.count.incrementAndGet();
        if (count == 1) {
            attempt(() -> listener.accept(report));
        }
        if (POWER_OF_TEN.matcher(Long.toString(count)).matches()) {
            attempt(() -> Log.warn(report.toString()));
            attempt(() -> GuardEvent.record(report));
        }
    }

    private synchronized GuardReport fold(Finding finding) {
        String key = finding.key();
        if (reports.size() < MAX_REPORTS || reports.containsKey(key)) {
            return reports.computeIfAbsent(key, _ -> new GuardReport(finding));
        }
        return reports.computeIfAbsent(
                finding.check().name(),
                _ -> new GuardReport(new Finding(
                        finding.check(),
                        "",
                        "more mistakes were found than the " + MAX_REPORTS + " that are told apart",
                        List.of(),
                        "mend the earlier ones, and run again")));
    }

    synchronized List<GuardReport> all() {
        return List.copyOf(reports.values());
    }

    static void attempt(Runnable step) {
        try {
            step.run();
        } catch (Throwable ignored) {
            // A reporter that fails must not add a second mistake to the first.
        }
    }
}
