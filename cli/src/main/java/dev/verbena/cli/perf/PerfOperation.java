package dev.verbena.cli.perf;

import java.util.Locale;
import picocli.CommandLine.TypeConversionException;

/** What {@code perf} measures. */
public enum PerfOperation {
    SEND,
    WRITE,
    READ;

    public static PerfOperation parse(String text) {
        for (PerfOperation operation : values()) {
            if (operation.toString().equalsIgnoreCase(text)) {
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
