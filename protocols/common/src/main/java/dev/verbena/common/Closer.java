package dev.verbena.common;

import dev.verbena.Resource;
import java.util.ArrayDeque;
import org.jspecify.annotations.Nullable;

/** Closes things in the reverse of their order, once, and goes on if one fails. Thread-safe. */
public final class Closer implements AutoCloseable {
    private final ArrayDeque<AutoCloseable> open = new ArrayDeque<>();

    public synchronized <T extends AutoCloseable> T add(T thing) {
        open.push(thing);
        return thing;
    }

    @Override
    public synchronized void close() {
        for (AutoCloseable thing; (thing = open.poll()) != null; ) {
            closeOrWarn(thing);
        }
    }

    /** Closes those that exist without blocking, as a worker's task must. */
    public static void closeLater(@Nullable Resource... resources) {
        for (Resource resource : resources) {
            if (resource != null) {
                resource.closeLater();
            }
        }
    }

    /** Logs a failure, for a caller that can do nothing about it. */
    public static void closeOrWarn(AutoCloseable thing) {
        try {
            thing.close();
        } catch (Exception e) {
            Log.warn("cannot close " + thing, e);
        }
    }
}
