package dev.verbena.sdp.jdk;

import dev.verbena.common.Log;
import java.io.FileDescriptor;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.util.HashSet;
import java.util.Set;

/**
 * Tells the user what has moved and what stays on TCP. Thread-safe.
 *
 * <p>The lines go to the process's standard error itself. A logger would start the JDK's logging before the program has configured it, and
 * the program may have pointed {@code System.err} at its own log, which may write to a socket.
 */
public final class Notices {
    static final String QUIET = "verbena.sdp.quiet";
    static final int MAX_LINES = 100;

    private static final Notices PROCESS = new Notices(new FileOutputStream(FileDescriptor.err));

    private final OutputStream out;

    // Guarded by this.
    private final Set<String> printed = new HashSet<>();

    Notices(OutputStream out) {
        this.out = out;
    }

    /** Prints "verbena: " and the text on one line, unless that text was printed before or {@code verbena.sdp.quiet} is true. */
    public static void once(String text) {
        if (!Boolean.getBoolean(QUIET)) {
            PROCESS.print(text);
        }
    }

    void print(String text) {
        String line;
        synchronized (this) {
            if (printed.size() > MAX_LINES || !printed.add(text)) {
                return;
            }
            line = printed.size() > MAX_LINES ? "further notices are left out, after " + MAX_LINES : text;
        }
        try {
            out.write(("verbena: " + Log.printable(line) + System.lineSeparator()).getBytes(System.err.charset()));
        } catch (IOException closed) { // A daemon without a standard error runs on.
        }
    }
}
