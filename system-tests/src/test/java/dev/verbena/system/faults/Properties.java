package dev.verbena.system.faults;

import java.util.function.Supplier;

final class Properties {
    private Properties() {}

    /** Runs with a system property set or, for null, cleared, and then puts it back. */
    static <T> T with(String name, String value, Supplier<T> action) {
        String before = set(name, value);
        try {
            return action.get();
        } finally {
            set(name, before);
        }
    }

    private static String set(String name, String value) {
        return value == null ? System.clearProperty(name) : System.setProperty(name, value);
    }
}
