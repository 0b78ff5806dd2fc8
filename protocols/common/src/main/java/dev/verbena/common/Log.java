package dev.verbena.common;

import dev.verbena.Verbena;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** The protocols' log. Peers can cause its lines, so each is kept to one line, and a flood is cut short. */
public final class Log {
    private static final int LINES_PER_SECOND = 50;

    private static long secondBegan = Verbena.nanoTime();
    private static int lines;

    private Log() {}

    public static void info(String message) {
        write(System.Logger.Level.INFO, message, null);
    }

    public static void warn(String message) {
        write(System.Logger.Level.WARNING, message, null);
    }

    public static void warn(String message, Throwable cause) {
        write(System.Logger.Level.WARNING, message, cause);
    }

    /** Replaces whatever could end a line or steer a terminal. */
    public static String printable(String text) {
        return text.replaceAll("[\\p{Cc}\\p{Cf}\\p{Zl}\\p{Zp}]", "?");
    }

    private static void write(System.Logger.Level level, String message, @Nullable Throwable cause) {
        int line = countLine();
        if (line <= LINES_PER_SECOND) {
            String tail = line == LINES_PER_SECOND ? " (further lines of this second are left out)" : "";
            System.getLogger("dev.verbena").log(level, printable(message) + tail, cause);
        }
    }

    private static synchronized int countLine() {
        long now = Verbena.nanoTime();
        if (now - secondBegan > TimeUnit.SECONDS.toNanos(1)) {
            secondBegan = now;
            lines = 0;
        }
        return ++lines;
    }
}
