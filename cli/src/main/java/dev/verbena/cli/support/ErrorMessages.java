package dev.verbena.cli.support;

import dev.verbena.LimitExceededException;
import dev.verbena.UnsupportedFeatureException;
import dev.verbena.common.Closer;
import dev.verbena.common.Failures;
import java.io.File;
import java.io.FileInputStream;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.io.UncheckedIOException;

/** Turns an exception into the one line that the user sees. */
public final class ErrorMessages {
    private static final int SPARE_DESCRIPTORS = 8;

    private ErrorMessages() {}

    /** Returns the line for a failure. One that nothing foresaw says where it came from. */
    public static String describe(Throwable failure) {
        return switch (failure) {
            case UncheckedIOException wrapped when wrapped.getCause() != null -> describe(wrapped.getCause());
            case IOException _, LimitExceededException _, UnsupportedFeatureException _ ->
                String.valueOf(failure.getMessage());
            case OutOfMemoryError _ -> "out of memory: " + failure.getMessage();
            case Error _
            when Failures.rootCause(failure) instanceof IOException cause -> "the JVM failed: " + cause.getMessage();
            case UnsatisfiedLinkError _ -> "the JVM failed: " + failure.getMessage();
            default -> {
                if (lacksDescriptors()) {
                    yield "this process has too many open files; raise 'ulimit -n' (" + failure + ")";
                }
                StackTraceElement[] trace = failure.getStackTrace();
                yield "internal error: " + failure + (trace.length == 0 ? "" : " at " + trace[0])
                        + "; please report it";
            }
        };
    }

    /** Without descriptors the JDK cannot load its own libraries, and then fails in ways that do not say so. */
    private static boolean lacksDescriptors() {
        File probe = new File(System.getProperty("java.home", ""), "lib/modules");
        try (Closer opened = new Closer()) {
            for (int count = 0; count < SPARE_DESCRIPTORS; count++) {
                opened.add(new FileInputStream(probe));
            }
            return false;
        } catch (FileNotFoundException e) {
            return probe.canRead();
        }
    }
}
