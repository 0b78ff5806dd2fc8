package dev.verbena;

import dev.verbena.guard.Finding;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.atomic.AtomicLong;

/** A mistake that the {@link Guard} found: what happened, where, and how to fix it. Its text is {@link #toString}. */
public final class GuardReport {
    final AtomicLong count = new AtomicLong();
    private final Finding finding;

    GuardReport(Finding finding) {
        this.finding = finding;
    }

    public Check check() {
        return finding.check();
    }

    /** Returns what happened, in one line. */
    public String message() {
        return finding.what();
    }

    /** Returns whole stacks by what was done there, such as {@code allocated}, {@code last posted} and {@code freed}. */
    public Map<String, List<StackTraceElement>> stacks() {
        Map<String, List<StackTraceElement>> stacks = new LinkedHashMap<>();
        finding.sites()
                .forEach(site -> stacks.put(site.getKey(), site.getValue().frames()));
        return Collections.unmodifiableMap(stacks);
    }

    /** Returns how to fix it, in one line. */
    public String fix() {
        return finding.fix();
    }

    /** Returns how often this mistake has been found at this place so far. */
    public long count() {
        return count.get();
    }

    @Override
    public String toString() {
        long times = count();
        StringBuilder text = new StringBuilder("guard, ")
                .append(check().name().toLowerCase(Locale.ROOT))
                .append(": ")
                .append(message())
                .append(times > 1 ? " (" + times + " times)" : "");
        finding.sites()
                .forEach(site -> text.append("\n  ").append(site.getValue().describe(site.getKey())));
        return text.append("\n  fix: ").append(fix()).toString();
    }

    /** The guard's checks. */
    public enum Check {
        /** A single-owner queue was used, handed over or closed by a thread that does not own it. */
        OWNERSHIP,
        /** A callback blocked. */
        BLOCKING,
        /** Memory was written outside a region, after it was closed, or while it was posted. */
        MEMORY,
        /** A polling thread was held, or let a queue starve. */
        STALL,
        /** Something was still open when its device closed. */
        LEAK
    }
}
