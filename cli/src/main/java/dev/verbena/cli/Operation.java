package dev.verbena.cli;

import java.util.Locale;
import picocli.CommandLine.TypeConversionException;

/** What {@code perf} measures. */
enum Operation {
    SEND,
    WRITE,
    READ;

    static Operation parse(String text) {
        for (Operation operation : values()) {
            if (operation.toString().equals(text)) {
                return operation;
            }
        }
        throw new TypeConversionException("'" + text + "' is not a test; choose send, write or read");
    }

    /** Returns what a round trip is divided by to give a latency, as perftest counts. */
    int legs() {
        return this == READ ? 1 : 2;
    }

    @Override
    public String toString() {
        return name().toLowerCase(Locale.ROOT);
    }
}
