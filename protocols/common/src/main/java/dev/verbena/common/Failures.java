package dev.verbena.common;

import dev.verbena.RdmaException;
import dev.verbena.Reason;
import java.io.IOException;
import java.nio.file.AccessDeniedException;
import java.nio.file.FileAlreadyExistsException;
import java.nio.file.FileSystemException;
import java.nio.file.NoSuchFileException;

/** Words for what went wrong, where the JDK gives only the name of a file, or hides the cause. */
public final class Failures {
    private Failures() {}

    public static String describe(IOException cause) {
        return switch (cause) {
            case NoSuchFileException _ -> "no such file or directory";
            case AccessDeniedException _ -> "permission denied";
            case FileAlreadyExistsException _ -> "a file is in the way";
            case FileSystemException other when other.getReason() != null -> other.getReason();
            default -> String.valueOf(cause.getMessage());
        };
    }

    /** Returns whether this process has run out of descriptors, memory or ports, so that no peer is to blame. */
    public static boolean isOutOfResources(Throwable failure) {
        return failure instanceof RdmaException known && known.reason() == Reason.OUT_OF_RESOURCES;
    }

    /** Returns a failure with another message. Running out of resources stays recognizable as that. */
    public static IOException withMessage(String message, Throwable cause) {
        boolean lacksDescriptors = cause instanceof Error && rootCause(cause) instanceof IOException;
        return isOutOfResources(cause) || lacksDescriptors || cause instanceof OutOfMemoryError
                ? new RdmaException(Reason.OUT_OF_RESOURCES, message, cause)
                : new IOException(message, cause);
    }

    /** Returns the innermost cause. The JDK wraps a lack of descriptors in errors that have no message, when a class needs one to initialize. */
    public static Throwable rootCause(Throwable failure) {
        Throwable cause = failure.getCause();
        return cause == null ? failure : rootCause(cause);
    }
}
