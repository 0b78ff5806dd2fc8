package dev.verbena.sdp.stream;

import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * Records connections that lost written data when no call was left to report it. It keeps the first, and counts the rest.
 * Thread-safe.
 */
final class DataLossLog {
    private @Nullable String first;
    private long others;

    synchronized void add(String description) {
        if (first == null) {
            first = description;
        } else {
            others++;
        }
    }

    /** Returns one line for those since the last call. */
    synchronized Optional<String> take() {
        String rest = others == 0 ? "" : "; " + others + " more of its connections lost data too";
        Optional<String> line = Optional.ofNullable(first).map(one -> one + rest);
        first = null;
        others = 0;
        return line;
    }
}
