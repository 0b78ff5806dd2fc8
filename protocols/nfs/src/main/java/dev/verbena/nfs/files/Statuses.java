package dev.verbena.nfs.files;

import dev.verbena.nfs.NfsException;
import dev.verbena.nfs.NfsStatus;
import java.io.IOException;
import org.jspecify.annotations.Nullable;

/** Failures that the caller expects. */
public final class Statuses {
    private Statuses() {}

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
