package dev.verbena.run.guard;

import java.util.Arrays;
import java.util.EnumSet;
import java.util.Locale;
import java.util.Set;

/** The kinds of mistake. docs/run-testing.md explains each. */
public enum Check {
    CHANGED,
    FREED,
    REGISTERED,
    KEY,
    QUEUE,
    DESTROYED,
    BUSY,
    EVENTS,
    LEAK,
    POINTER,
    THREAD,
    STALL;

    /** Reads names with commas between them. */
    public static Set<Check> parse(String names) {
        Set<Check> checks = EnumSet.noneOf(Check.class);
        for (String name : names.split(",", -1)) {
            if (!name.isBlank()) {
                checks.add(Arrays.stream(values())
                        .filter(check -> check.name().equalsIgnoreCase(name.strip()))
                        .findFirst()
                        .orElseThrow(() -> new IllegalArgumentException(
                                "unknown check '" + name.strip() + "'; choose from " + Arrays.toString(values()))));
            }
        }
        return checks;
    }

    @Override
    public String toString() {
        return name().toLowerCase(Locale.ROOT);
    }
}
