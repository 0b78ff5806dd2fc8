package dev.verbena.cli.support;

import dev.verbena.Capabilities;
import dev.verbena.Feature;
import dev.verbena.Limit;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;

/** Lays out a device's features and limits, for {@code verbena devices} and {@code verbena report}. */
public final class CapabilityTable {
    private CapabilityTable() {}

    /** Returns a line for each feature and each limit. */
    public static List<String> rows(Capabilities capabilities) {
        List<String> rows = new ArrayList<>();
        for (Feature feature : Feature.values()) {
            rows.add(row(feature, capabilities.supports(feature) ? "yes" : "no"));
        }
        for (Limit limit : Limit.values()) {
            long value = capabilities.limit(limit);
            rows.add(row(limit, countsBytes(limit) ? ByteSizes.format(value) : Long.toString(value)));
        }
        return rows;
    }

    private static boolean countsBytes(Limit limit) {
        return limit.name().endsWith("_SIZE") || limit.name().endsWith("_DATA");
    }

    private static String row(Enum<?> capability, String value) {
        return row(key(capability).replace('_', ' '), value);
    }

    public static String row(String name, String value) {
        return String.format(Locale.ROOT, "    %-26s %s", name, value);
    }

    public static String key(Enum<?> capability) {
        return capability.name().toLowerCase(Locale.ROOT);
    }
}
