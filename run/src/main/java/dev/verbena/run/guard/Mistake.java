package dev.verbena.run.guard;

import java.util.LinkedHashMap;
import java.util.SequencedMap;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** What a report says. One thread builds it. */
public final class Mistake {
    final Check check;
    final String what;
    final String fix;
    final SequencedMap<String, CallSite> sites = new LinkedHashMap<>();

    public Mistake(Check check, String what, String fix) {
        this.check = check;
        this.what = what;
        this.fix = fix;
    }

    /** Adds a stack, if it is known, under what was done there, such as "posted". */
    public Mistake with(String role, @Nullable CallSite site) {
        if (site != null) {
            sites.put(role, site);
        }
        return this;
    }

    /** Adds the stack of the call that this thread is in. */
    public Mistake here(String role) {
        return with(role, CallSite.current());
    }

    public String what() {
        return what;
    }

    /** The same mistake at the same places is reported once. */
    String key() {
        return sites.values().stream().map(CallSite::place).collect(Collectors.joining("", check.name(), ""));
    }
}
