package dev.verbena.run;

import dev.verbena.run.guard.Mistake;
import dev.verbena.run.guard.ProcessGuard;
import java.util.HashSet;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** Tells the user on the standard error stream what an error number or a completion's status cannot. It says each thing once, whatever its numbers. Thread-safe. */
final class Explanations {
    private static final int LIMIT = 20;

    private final boolean isQuiet = Boolean.getBoolean("verbena.run.quiet");
    private final Set<String> given = new HashSet<>();
    private final @Nullable ProcessGuard guard;

    Explanations(@Nullable ProcessGuard guard) {
        this.guard = guard;
    }

    synchronized void give(String explanation) {
        if (!isQuiet && given.size() < LIMIT && given.add(explanation.replaceAll("\\b(0x\\p{XDigit}+|\\d+)\\b", ""))) {
            System.err.println(
                    "verbena: " + explanation + (given.size() == LIMIT ? " (later errors are not explained)" : ""));
        }
    }

    /** The guard says it in full. */
    void give(Mistake mistake) {
        if (guard != null) {
            guard.reporter().report(mistake);
        } else {
            give(mistake.what());
        }
    }
}
