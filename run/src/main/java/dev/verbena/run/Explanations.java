package dev.verbena.run;

import java.util.HashSet;
import java.util.Set;

/** Tells the user on the standard error stream what an error number or a completion's status cannot. It says each thing once. Thread-safe. */
final class Explanations {
    private static final int LIMIT = 20;

    private final boolean isQuiet = Boolean.getBoolean("verbena.run.quiet");
    private final Set<String> given = new HashSet<>();

    synchronized void give(String explanation) {
        if (!isQuiet && given.size() < LIMIT && given.add(explanation)) {
            System.err.println(
                    "verbena: " + explanation + (given.size() == LIMIT ? " (later errors are not explained)" : ""));
        }
    }
}
