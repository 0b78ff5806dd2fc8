package dev.verbena.guard;

import dev.verbena.GuardReport;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** Who did what to a region. It lives on the heap, so a report needs nothing from the memory that is damaged. */
public final class History {
    private final String name;
    private final Site allocated = Site.here();
    private volatile @Nullable Site posted;
    private volatile @Nullable Site freed;

    public History(String name) {
        this.name = name;
    }

    public void onPosted(Site site) {
        if (!site.equals(posted)) {
            posted = site;
        }
    }

    /** The first call counts, since a deferred close is asked for on one thread and done on another. */
    public void onFreed() {
        if (freed == null) {
            freed = Site.here();
        }
    }

    /** Returns the finding that the region was used, by the calling thread, after it was closed. */
    public Finding usedAfterFree() {
        List<Map.Entry<String, Site>> sites = sites(posted);
        sites.addFirst(Map.entry("used", Site.here()));
        return new Finding(
                GuardReport.Check.MEMORY,
                "use after free",
                "a " + name + " was used after it was closed",
                sites,
                "close a region only after its last use");
    }

    Finding damage(String kind, String what, @Nullable Site postedAt, String fix) {
        return new Finding(
                GuardReport.Check.MEMORY,
                kind,
                "a " + name + ' ' + what,
                sites(postedAt == null ? posted : postedAt),
                fix);
    }

    private List<Map.Entry<String, Site>> sites(@Nullable Site postedAt) {
        List<Map.Entry<String, Site>> sites = new ArrayList<>();
        sites.add(Map.entry("allocated", allocated));
        if (postedAt != null) {
            sites.add(Map.entry("last posted", postedAt));
        }
        Site freedAt = freed;
        if (freedAt != null) {
            sites.add(Map.entry("freed", freedAt));
        }
        return sites;
    }
}
