package dev.verbena.guard;

import dev.verbena.GuardReport;
import java.util.List;
import java.util.Map;

/**
 * A mistake, before it is folded with its repeats.
 *
 * @param kind tells it from other mistakes that are made on the same line
 * @param sites who did what, by role; the first says where the mistake is
 */
public record Finding(
        GuardReport.Check check, String kind, String what, List<Map.Entry<String, Site>> sites, String fix) {
    public String key() {
        return check + " " + kind
                + (sites.isEmpty() ? "" : " " + sites.getFirst().getValue().line());
    }
}
