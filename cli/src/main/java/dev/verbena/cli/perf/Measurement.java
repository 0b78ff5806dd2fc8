package dev.verbena.cli.perf;

import com.fasterxml.jackson.core.JsonGenerator;
import dev.verbena.DataPath;
import dev.verbena.cli.support.ByteSizes;
import dev.verbena.cli.support.LatencyHistogram;
import dev.verbena.cli.support.Output;
import java.io.IOException;
import java.time.Duration;
import java.util.Locale;

/**
 * The result of one {@code perf} test.
 *
 * @param messages how many arrived; in a latency test, how many round trips there were
 * @param times empty unless it was a latency test
 */
public record Measurement(Workload workload, DataPath path, long messages, Duration elapsed, LatencyHistogram times) {
    public static final String HEADING =
            row("test", "size", "batch", "MiB/s", "messages/s", "p50 us", "p99 us", "path");

    private static final double MIB = 1 << 20;

    double seconds() {
        return elapsed.toNanos() / 1e9;
    }

    double messagesPerSecond() {
        return messages / seconds();
    }

    double mibPerSecond() {
        return messagesPerSecond() * workload.size() / MIB;
    }

    /** Returns a line to go under the {@link #HEADING}. */
    String toRow() {
        boolean latency = workload.latency();
        return row(
                workload.operation() + (latency ? " latency" : ""),
                ByteSizes.format(workload.size()),
                Integer.toString(workload.batch()),
                String.format(Locale.ROOT, "%,.1f", mibPerSecond()),
                String.format(Locale.ROOT, "%,.0f", messagesPerSecond()),
                latency ? String.format(Locale.ROOT, "%,.2f", times.microsAt(50)) : "-",
                latency ? String.format(Locale.ROOT, "%,.2f", times.microsAt(99)) : "-",
                pathName());
    }

    private String pathName() {
        return path == DataPath.SHARED_MEMORY ? "shm" : path.name().toLowerCase(Locale.ROOT);
    }

    private static String row(String... cells) {
        return String.format(Locale.ROOT, "%-13s %9s %6s %10s %12s %10s %10s %7s", (Object[]) cells);
    }

    void writeTo(JsonGenerator json) throws IOException {
        json.writeStringField("test", workload.operation().toString());
        json.writeBooleanField("latency", workload.latency());
        json.writeNumberField("size", workload.size());
        json.writeNumberField("batch", workload.batch());
        json.writeBooleanField("verified", workload.verify());
        json.writeStringField("path", pathName());
        json.writeNumberField("messages", messages);
        Output.writeMeasure(json, "seconds", seconds());
        Output.writeMeasure(json, "mib_per_s", mibPerSecond());
        Output.writeMeasure(json, "messages_per_s", messagesPerSecond());
        if (workload.latency()) {
            times.writeTo(json);
        }
    }
}
