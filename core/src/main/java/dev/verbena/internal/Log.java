package dev.verbena.internal;

/** Reports what has no caller to be thrown at. The logging system is not started until there is something to say. */
public final class Log {
    private Log() {}

    public static void warn(String message, Throwable cause) {
        System.getLogger("dev.verbena").log(System.Logger.Level.WARNING, message, cause);
    }

    public static void warn(String message) {
        System.getLogger("dev.verbena").log(System.Logger.Level.WARNING, message);
    }

    public static void info(String message) {
        System.getLogger("dev.verbena").log(System.Logger.Level.INFO, message);
    }
}
