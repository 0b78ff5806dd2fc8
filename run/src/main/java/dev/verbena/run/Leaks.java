package dev.verbena.run;

import dev.verbena.run.guard.Check;
import dev.verbena.run.guard.Mistake;
import java.util.ArrayList;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** Tells the guard what a program has left behind. */
final class Leaks {
    private Leaks() {}

    /** Returns one mistake for each place that has created some of what is left. */
    static List<Mistake> among(Collection<IbvContext> contexts, String when) {
        Map<String, List<IbvObject>> byPlace = new LinkedHashMap<>();
        List<Mistake> mistakes = new ArrayList<>();
        for (IbvContext context : contexts) {
            for (IbvObject object : context.objects) {
                // The library itself keeps the last event of a synchronous ID.
                if (object.unacknowledged() > 0 && !(object instanceof CmId id && id.isSynchronous())) {
                    mistakes.add(object.unacknowledgedEvents(when));
                }
                if (object.createdAt != null) {
                    byPlace.computeIfAbsent(object.createdAt.place(), _ -> new ArrayList<>())
                            .add(object);
                }
            }
        }
        for (List<IbvObject> alike : byPlace.values()) {
            String more = alike.size() > 1 ? ", as do " + (alike.size() - 1) + " more from the same place" : "";
            mistakes.add(new Mistake(
                            Check.LEAK,
                            "the " + alike.getFirst() + " still exists " + when + more,
                            "destroy what is created here, on the paths for errors too")
                    .with("created", alike.getFirst().createdAt));
        }
        return mistakes;
    }
}
