package dev.verbena.guard;

import dev.verbena.GuardReport;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;

/**
 * A mistake, before it is folded with its repeats.
 *
 * @param kind tells it from other mistakes that are made on the same line
 * @param sites who did what, by role; repeats are those whose lines are all the same
 */
public record Finding(
        GuardReport.Check check, String kind, String what, List<Map.Entry<String, Site>> sites, String fix) {
    public String key() {
        return sites.stream()
                .map(site -> site.getValue().line())
                .collect(Collectors.joining(" ", check + " " + kind + " ", ""));
    }
}
