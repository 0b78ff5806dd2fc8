package dev.verbena.testkit;

import java.util.Optional;
import org.opentest4j.TestAbortedException;

/**
 * Runs a scenario under one seed after another, and names the first that fails.
 *
 * {@snippet :
 * Seeds.forEach(300, seed -> {
 *     try (Simulation world = new Simulation(seed)) { ... }
 * });
 * }
 *
 * <p>The system property {@code verbena.seed} runs that seed alone. {@code verbena.runs} sets how many to run, from that
 * seed or from 1.
 */
public final class Seeds {
    private static final String SEED = "verbena.seed";
    private static final String RUNS = "verbena.runs";

    private Seeds() {}

    /**
     * Runs the seeds from 1 to {@code runs}, unless the system properties choose others.
     *
     * @throws AssertionError with the seed and how to replay it, caused by what the scenario threw
     */
    public static void forEach(int runs, Scenario scenario) {
        long count = property(RUNS).orElse(chosen().isPresent() ? 1L : runs);
        if (count < 1) {
            throw new IllegalArgumentException("the number of runs must be at least 1, not " + count);
        }
        long first = chosen().orElse(1L);
        for (long done = 0; done < count; done++) {
            try {
                scenario.run(first + done);
            } catch (TestAbortedException skipped) {
                throw skipped;
            } catch (Exception | Error e) {
                throw new AssertionError(replayHint(first + done) + "\n" + e, e);
            }
        }
    }

    static Optional<Long> chosen() {
        return property(SEED);
    }

    static String replayHint(long seed) {
        return "failed with seed " + seed + "; replay it with -D" + SEED + '=' + seed;
    }

    private static Optional<Long> property(String name) {
        String text = System.getProperty(name);
        try {
            return Optional.ofNullable(text).map(String::strip).map(Long::valueOf);
        } catch (NumberFormatException e) {
            throw new IllegalArgumentException(name + " must be a whole number, not '" + text + "'", e);
        }
    }

    /** Something to run, in which all chance comes from the seed. */
    @FunctionalInterface
    public interface Scenario {
        void run(long seed) throws Exception;
    }
}
