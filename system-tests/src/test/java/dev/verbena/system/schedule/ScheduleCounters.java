package dev.verbena.system.schedule;

import dev.verbena.Failure;
import dev.verbena.Reason;
import java.util.Map;
import java.util.TreeMap;

/** Counts what a schedule did, which shows that the schedules reach what they are meant to. */
final class ScheduleCounters {
    final Map<String, Long> counts = new TreeMap<>();

    @SuppressWarnings("AnnotateFormatMethod") // The annotation would be one more dependency.
    static void require(boolean condition, String broken, Object... arguments) {
        if (!condition) {
            throw new AssertionError(broken.formatted(arguments));
        }
    }

    void count(String what) {
        counts.merge(what, 1L, Long::sum);
    }

    void countEnd(Failure failure) {
        require(failure.reason() != Reason.DEVICE_ERROR, "a device failed: %s", failure);
        count("ended " + failure.reason());
    }
}
