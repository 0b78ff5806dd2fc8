package dev.verbena.nfs.files;

import dev.verbena.nfs.FileType;
import dev.verbena.nfs.NfsException;
import dev.verbena.nfs.NfsStatus;
import java.io.IOException;
import org.jspecify.annotations.Nullable;

/** Failing with a status, and expecting one. */
public final class Statuses {
    private Statuses() {}

    public static void failIf(boolean condition, NfsStatus status) throws NfsException {
        if (condition) {
            throw new NfsException(status);
        }
    }

    /** Requires a directory, or a regular file. */
    public static void requireType(FileType type, FileType needed) throws NfsException {
        failIf(type != needed && needed == FileType.DIRECTORY, NfsStatus.NOT_DIRECTORY);
        failIf(type != needed, type == FileType.DIRECTORY ? NfsStatus.IS_DIRECTORY : NfsStatus.INVALID);
    }

    /** Returns a call's result, or null if it fails with this status. */
    public static <T> @Nullable T nullOn(NfsStatus expected, Call<T> call) throws IOException {
        try {
            return call.run();
        } catch (NfsException e) {
            if (e.status() != expected) {
                throw e;
            }
            return null;
        }
    }

    public interface Call<T> {
        @Nullable
        T run() throws IOException;
    }
}
