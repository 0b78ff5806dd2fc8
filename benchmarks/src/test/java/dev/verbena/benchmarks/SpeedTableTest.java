package dev.verbena.benchmarks;

import static dev.verbena.benchmarks.Comparison.Bound.AT_LEAST;
import static dev.verbena.benchmarks.Comparison.Bound.AT_MOST;
import static dev.verbena.benchmarks.Comparison.Bound.BELOW;
import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.benchmarks.Comparison.Target;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.PrimitiveIterator;
import java.util.stream.DoubleStream;
import org.junit.jupiter.api.Test;

/** Checks the arithmetic of the table on scripted figures. Nothing is timed. */
class SpeedTableTest {
    private final List<String> taken = new ArrayList<>();

    @Test
    void targetsAreJudgedByTheRatioOfTheMedians() throws IOException {
        Measurement ucx = scripted("ucx", 10, 10, 10);
        Measurement socket = scripted("socket", 4, 5, 6);
        List<Target> targets = List.of(
                new Target(BELOW, 1, ucx, "UCX"),
                new Target(AT_MOST, 2, socket, "socket"),
                new Target(AT_LEAST, 2.5, socket, "socket"));
        Comparison row =
                new Comparison("row", scripted("us", 900, 10, 1), scripted("nio", 3, 1, 2), ucx, socket, targets);

        assertThat(SpeedTable.measure(List.of(row), 3).toString())
                .endsWith("| row | 10.00 (1.00 to 900) | 2.00 (1.00 to 3.00) | 10.00 (10.00 to 10.00)"
                        + " | 5.00 (4.00 to 6.00) | 1.00 | 2.00 | below UCX: **missed**; at most 2 x socket: holds;"
                        + " at least 2.5 x socket: **missed** |\n");
    }

    @Test
    void roundsInterleaveAndTakeASharedBaselineOnce() throws IOException {
        Measurement ucx = scripted("ucx", 1, 2);
        List<Comparison> rows = List.of(
                new Comparison("one", scripted("a", 1, 1), scripted("b", 1, 1), ucx, null, List.of()),
                new Comparison("two", scripted("c", 1, 1), scripted("d", 1, 1), ucx, null, List.of()));

        assertThat(SpeedTable.measure(rows, 2).toString()).contains("1.50 (1.00 to 2.00)");
        assertThat(taken).containsExactly("a", "b", "ucx", "c", "d", "a", "b", "ucx", "c", "d");
    }

    private Measurement scripted(String name, double... values) {
        PrimitiveIterator.OfDouble next = DoubleStream.of(values).iterator();
        return new Measurement(name, () -> {
            taken.add(name);
            return next.nextDouble();
        });
    }
}
