package dev.verbena.cli;

import static java.util.stream.Collectors.joining;

import dev.verbena.cli.support.Output;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.text.MessageFormat;
import java.util.ResourceBundle;
import org.jspecify.annotations.Nullable;

/**
 * Writes the log, and so the guard's reports, to standard error. The JDK's own logging falls silent at a signal, which is
 * just when a server closes its device and its leaks are found. Only the module offers it, so a program with this jar on its class path keeps its own log.
 */
public final class ErrorLog extends System.LoggerFinder {
    /** For the service loader. */
    public ErrorLog() {}

    @Override
    public System.Logger getLogger(String name, Module module) {
        return new Named(name);
    }

    private record Named(String name) implements System.Logger {
        @Override
        public String getName() {
            return name;
        }

        @Override
        public boolean isLoggable(Level level) {
            return level.getSeverity() >= Level.INFO.getSeverity();
        }

        @Override
        public void log(
                Level level, @Nullable ResourceBundle bundle, @Nullable String format, @Nullable Object... values) {
            if (isLoggable(level)) {
                print(
                        format == null || values == null || values.length == 0
                                ? format
                                : MessageFormat.format(format, values));
            }
        }

        @Override
        public void log(
                Level level, @Nullable ResourceBundle bundle, @Nullable String message, @Nullable Throwable cause) {
            if (isLoggable(level)) {
                print(cause == null ? message : message + ": " + traceOf(cause));
            }
        }

        private static String traceOf(Throwable cause) {
            StringWriter trace = new StringWriter();
            cause.printStackTrace(new PrintWriter(trace));
            return trace.toString();
        }

        /** In one call, so that the lines of two threads do not mix. */
        private static void print(@Nullable String text) {
            System.err.println((Output.ERROR_PREFIX + text)
                    .lines()
                    .map(Output::printable)
                    .collect(joining(System.lineSeparator())));
        }
    }
}
