package dev.verbena.cli;

import static java.util.stream.Collectors.joining;

import dev.verbena.cli.log.ServerLog;
import dev.verbena.cli.support.Output;
import dev.verbena.common.Log;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.text.MessageFormat;
import java.util.ResourceBundle;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Takes what the libraries log, the guard's reports included. It goes to the {@link ServerLog} while one is open, and else straight to
 * standard error. The JDK's own logging would fall silent at a signal, which is just when a server closes its device and its leaks are found.
 * Only the module offers this finder, so a program with this jar on its class path keeps its own log.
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
            ServerLog server = ServerLog.current();
            boolean isNotable = level.getSeverity() >= Level.INFO.getSeverity();
            // The JDK's debugging lines are of no use to an operator.
            return server == null ? isNotable : server.isLoggable(level) && (isNotable || name.startsWith(Log.NAME));
        }

        @Override
        public void log(Level level, Supplier<String> message, @Nullable Throwable cause) {
            if (isLoggable(level)) {
                write(level, message instanceof Log.Entry entry ? entry : entryOf(message.get()), cause);
            }
        }

        @Override
        public void log(
                Level level, @Nullable ResourceBundle bundle, @Nullable String format, @Nullable Object... values) {
            if (isLoggable(level)) {
                boolean isPlain = format == null || values == null || values.length == 0;
                write(level, entryOf(isPlain ? format : MessageFormat.format(format, values)), null);
            }
        }

        @Override
        public void log(
                Level level, @Nullable ResourceBundle bundle, @Nullable String message, @Nullable Throwable cause) {
            if (isLoggable(level)) {
                write(level, entryOf(message), cause);
            }
        }

        private static Log.Entry entryOf(@Nullable String message) {
            return new Log.Entry(String.valueOf(message), null, null);
        }

        private static void write(Level level, Log.Entry entry, @Nullable Throwable cause) {
            ServerLog server = ServerLog.current();
            if (server != null) {
                server.write(level, entry, cause);
            } else {
                print(cause == null ? entry.message() : entry.message() + ": " + traceOf(cause));
            }
        }

        private static String traceOf(Throwable cause) {
            StringWriter trace = new StringWriter();
            cause.printStackTrace(new PrintWriter(trace));
            return trace.toString();
        }

        /** In one call, so that the lines of two threads do not mix. */
        private static void print(String text) {
            System.err.println((Output.ERROR_PREFIX + text)
                    .lines()
                    .map(Output::printable)
                    .collect(joining(System.lineSeparator())));
        }
    }
}
