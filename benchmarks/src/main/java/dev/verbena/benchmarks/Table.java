package dev.verbena.benchmarks;

import java.util.Locale;

/** A Markdown table. */
final class Table {
    private final StringBuilder text = new StringBuilder();

    Table(String... headings) {
        add(headings);
        text.append("|---".repeat(headings.length)).append("|\n");
    }

    void add(String... cells) {
        text.append("| ").append(String.join(" | ", cells)).append(" |\n");
    }

    static String number(double value) {
        return String.format(Locale.ROOT, Math.abs(value) < 100 ? "%.2f" : "%,.0f", value);
    }

    static String verdict(String target, boolean holds) {
        return target + (holds ? ": holds" : ": **missed**");
    }

    @Override
    public String toString() {
        return text.toString();
    }
}
