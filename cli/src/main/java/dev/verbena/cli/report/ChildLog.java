package dev.verbena.cli.report;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** The last lines that a {@link ChildProcess} printed besides its results, kept to explain a failure. */
final class ChildLog {
    private static final int MAX_LINES = 8;

    /** The lines of HotSpot's banner that name the signal, the fault and the frame. */
    private static final Pattern CRASH =
            Pattern.compile("# +(SIG[A-Z]+|(?:Internal Error|[a-z ]+ error|Native memory|[CJjVv] ).*).*");

    private final ArrayDeque<String> lines = new ArrayDeque<>();

    void add(String line) {
        String kept = line;
        if (line.startsWith("#")) {
            Matcher crash = CRASH.matcher(line);
            if (!crash.matches()) {
                return;
            }
            kept = crash.group(1);
        }
        if (lines.size() == MAX_LINES) {
            lines.removeFirst();
        }
        lines.add("output: " + kept.strip());
    }

    /** Returns the lines, and forgets them. */
    List<String> take() {
        List<String> taken = new ArrayList<>(lines);
        lines.clear();
        return taken;
    }
}
