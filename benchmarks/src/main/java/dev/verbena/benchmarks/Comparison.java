package dev.verbena.benchmarks;

import java.util.List;
import java.util.Locale;
import java.util.Objects;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * A line of the speed table.
 *
 * @param portable Verbena on NIO sockets
 */
record Comparison(
        String title,
        Measurement verbena,
        Measurement portable,
        @Nullable Measurement ucx,
        @Nullable Measurement socket,
        List<Target> targets) {

    List<Measurement> measurements() {
        return Stream.of(verbena, portable, ucx, socket)
                .filter(Objects::nonNull)
                .toList();
    }

    /** A limit on the ratio of Verbena's median to that of a baseline. */
    record Target(Bound bound, double ratio, Measurement baseline, String baselineName) {
        boolean isMetBy(double measuredRatio) {
            return switch (bound) {
                case BELOW -> measuredRatio < ratio;
                case AT_MOST -> measuredRatio <= ratio;
                case AT_LEAST -> measuredRatio >= ratio;
            };
        }

        @Override
        public String toString() {
            String factor = ratio == 1 ? "" : String.valueOf(ratio).replaceFirst("\\.0$", "") + " x ";
            return bound.name().toLowerCase(Locale.ROOT).replace('_', ' ') + ' ' + factor + baselineName;
        }
    }

    enum Bound {
        BELOW,
        AT_MOST,
        AT_LEAST
    }
}
