package dev.verbena;

/** Reports what has no caller to be thrown at. The logging system is not started until there is something to say. */
final class Log {
    private Log() {}

    static void warn(String message, Throwable cause) {
        System.getLogger("dev.verbena").log(System.Logger.Level.WARNING, message, cause);
    }

    static void warn(String message) {
        System.getLogger("dev.verbena").log(System.Logger.Level.WARNING, message);
    }

    static void info(String message) {
        System.getLogger("dev.verbena").log(System.Logger.Level.INFO, message);
    }
}
