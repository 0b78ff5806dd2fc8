package dev.verbena.guard;

import dev.verbena.GuardReport;
import jdk.jfr.Category;
import jdk.jfr.Event;
import jdk.jfr.Label;
import jdk.jfr.Name;

/** A report, for Flight Recorder. */
@Name("dev.verbena.GuardReport")
@Label("Guard Report")
@Category("Verbena")
public final class GuardEvent extends Event {
    @Label("Check")
    final String check;

    @Label("Report")
    final String report;

    @Label("Count")
    final long count;

    private GuardEvent(GuardReport from) {
        check = from.check().name();
        report = from.toString();
        count = from.count();
    }

    public static void record(GuardReport report) {
        new GuardEvent(report).commit();
    }
}
