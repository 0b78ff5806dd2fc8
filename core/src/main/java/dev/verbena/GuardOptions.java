package dev.verbena;

import static java.util.Objects.requireNonNull;

import dev.verbena.internal.Checks;
import java.time.Duration;
import java.util.function.Consumer;

/** How the {@link Guard} of a device works. Immutable. */
public final class GuardOptions {
    private static final GuardOptions DEFAULTS = new GuardOptions(_ -> {}, Duration.ofSeconds(2));

    final Consumer<? super GuardReport> listener;
    final Duration stallThreshold;

    private GuardOptions(Consumer<? super GuardReport> listener, Duration stallThreshold) {
        this.listener = listener;
        this.stallThreshold = stallThreshold;
    }

    /** Returns no listener, and a stall threshold of 2 seconds. */
    public static GuardOptions defaults() {
        return DEFAULTS;
    }

    /**
     * Sets who is told of each new report, beside the log and JFR. It is called on the thread that found the mistake,
     * perhaps under a lock, so it should only take note. What it throws is dropped.
     */
    public GuardOptions withListener(Consumer<? super GuardReport> reports) {
        return new GuardOptions(requireNonNull(reports), stallThreshold);
    }

    /** Sets how long a polling thread may be held, or a queue starved. It is measured in steps of 10 ms. */
    public GuardOptions withStallThreshold(Duration threshold) {
        return new GuardOptions(listener, WaitStrategy.bounded(Checks.positive("the stall threshold", threshold)));
    }
}
