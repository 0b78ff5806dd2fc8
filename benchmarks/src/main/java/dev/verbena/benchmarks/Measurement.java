package dev.verbena.benchmarks;

import java.io.IOException;

/** One figure, from fresh processes each time it is taken. */
record Measurement(String name, Source source) {
    interface Source {
        double take() throws IOException;
    }
}
