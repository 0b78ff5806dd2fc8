package dev.verbena.cli.log;

import static java.util.Objects.requireNonNullElse;

import dev.verbena.cli.support.GlobalOptions;
import java.lang.System.Logger.Level;
import java.util.Iterator;
import java.util.List;
import java.util.Locale;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.ITypeConverter;
import picocli.CommandLine.Option;
import picocli.CommandLine.TypeConversionException;

/** The option {@code --log-level}. */
public final class LogOptions {
    @Option(
            names = "--log-level",
            paramLabel = "LEVEL",
            converter = Levels.class,
            completionCandidates = Levels.class,
            description =
                    "Log this and worse: debug, info, warn, error or off (default: info). With --json the log is JSON.")
    private @Nullable Level level;

    /** Starts the log. Until it is closed, it takes what the libraries log. */
    public ServerLog start(GlobalOptions verbena) {
        return new ServerLog(verbena.output, requireNonNullElse(level, Level.INFO), verbena.json);
    }

    /** For the client of a command that can also be a server. */
    public void requireAbsent(GlobalOptions verbena) {
        if (level != null) {
            throw verbena.usageError("--log-level is for a server; give it with --listen");
        }
    }

    static final class Levels implements ITypeConverter<Level>, Iterable<String> {
        @Override
        public Level convert(String text) {
            return switch (text.toLowerCase(Locale.ROOT)) {
                case "debug", "trace" -> Level.DEBUG;
                case "info" -> Level.INFO;
                case "warn", "warning" -> Level.WARNING;
                case "error", "err" -> Level.ERROR;
                case "off", "none" -> Level.OFF;
                default ->
                    throw new TypeConversionException(
                            "'" + text + "' is not a level; choose from " + String.join(", ", this));
            };
        }

        @Override
        public Iterator<String> iterator() {
            return List.of("debug", "info", "warn", "error", "off").iterator();
        }
    }
}
