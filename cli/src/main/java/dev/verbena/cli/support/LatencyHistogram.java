package dev.verbena.cli.support;

import com.fasterxml.jackson.core.JsonGenerator;
import java.io.IOException;
import java.util.concurrent.TimeUnit;
import org.HdrHistogram.Histogram;

/** The times of many round trips, to three digits. Recording does not allocate. */
public final class LatencyHistogram {
    private static final long LONGEST_NANOS = TimeUnit.HOURS.toNanos(1);

    private final Histogram nanos = new Histogram(LONGEST_NANOS, 3);
    private final double nanosPerReportedMicro;

    /** {@code legs} is 2 to report half of each round trip, and 1 to report it whole. */
    public LatencyHistogram(int legs) {
        nanosPerReportedMicro = 1000.0 * legs;
    }

    public void record(long roundTripNanos) {
        nanos.recordValue(Math.min(roundTripNanos, LONGEST_NANOS));
    }

    public void clear() {
        nanos.reset();
    }

    public long count() {
        return nanos.getTotalCount();
    }

    public double microsAt(double percentile) {
        return nanos.getValueAtPercentile(percentile) / nanosPerReportedMicro;
    }

    public void writeTo(JsonGenerator json) throws IOException {
        Output.writeMeasure(json, "min_us", microsAt(0));
        Output.writeMeasure(json, "p50_us", microsAt(50));
        Output.writeMeasure(json, "p99_us", microsAt(99));
        Output.writeMeasure(json, "max_us", microsAt(100));
    }
}
