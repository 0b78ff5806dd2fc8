package dev.verbena.common;

import java.util.ArrayDeque;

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
            try {
                thing.close();
            } catch (Exception e) {
                Log.warn("cannot close " + thing, e);
            }
        }
    }
}
