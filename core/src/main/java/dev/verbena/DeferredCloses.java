package dev.verbena;

import dev.verbena.internal.Log;
import java.util.LinkedHashSet;
import java.util.SequencedSet;
import org.jspecify.annotations.Nullable;

/** Closes objects for callers that must not block: in order, on one thread that lives only while there are some. */
final class DeferredCloses {
    private final Device device;
    private final SequencedSet<AutoCloseable> queue = new LinkedHashSet<>();
    private boolean running;

    DeferredCloses(Device device) {
        this.device = device;
    }

    synchronized void add(AutoCloseable object) {
        queue.add(object);
        if (!running) {
            running = true;
            device.waiting.scheduler.start("verbena-close", this::run);
        }
    }

    private void run() {
        for (AutoCloseable next; (next = take()) != null; ) {
            try {
                next.close();
            } catch (IllegalStateException stillNeeded) {
                // The resource adds itself again when its last user or request is gone.
            } catch (Exception e) {
                Log.warn("closing " + next + " failed", e);
            }
        }
    }

    private synchronized @Nullable AutoCloseable take() {
        running = !queue.isEmpty();
        return running ? queue.removeFirst() : null;
    }
}
