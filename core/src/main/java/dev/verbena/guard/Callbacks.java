package dev.verbena.guard;

import java.util.concurrent.atomic.AtomicLong;
import org.jspecify.annotations.Nullable;

/** Whether a thread is inside a callback. It is kept for every thread that polls, with the guard on or off. */
public final class Callbacks {
    private static final ThreadLocal<@Nullable Callbacks> CURRENT = new ThreadLocal<>();

    final Thread thread = Thread.currentThread();

    /** Rises on the way into and out of the outermost callback, so it is odd inside. Others read it. */
    final AtomicLong crossings = new AtomicLong();

    /** Set while the thread verifies memory or passes a report on, which is the guard's time and not the callback's. */
    volatile boolean excused;

    /** What owns the queues that this thread uses. An event loop puts itself here, so that each of its threads owns what the earlier did. */
    public Object actor = thread;

    /** To another thread it may be stale, unless {@link #crossings} is the same before and after. */
    Object source = "";

    private int depth;

    private Callbacks() {}

    public static Callbacks ofThisThread() {
        Callbacks callbacks = CURRENT.get();
        if (callbacks == null) {
            callbacks = new Callbacks();
            CURRENT.set(callbacks);
        }
        return callbacks;
    }

    /** Returns what is calling back on this thread, or null. */
    public static @Nullable Object callingThisThread() {
        Callbacks callbacks = CURRENT.get();
        return callbacks == null || callbacks.depth == 0 ? null : callbacks.source;
    }

    /** Puts a source into words. A queue has callbacks; a text names a hook, which is one. */
    public static String describe(Object source) {
        return source instanceof String hook ? hook : "a callback of the " + source;
    }

    public void onGuardsTime(Runnable step) {
        boolean before = excused;
        excused = true;
        try {
            step.run();
        } finally {
            excused = before;
        }
    }

    public void enter(Object from) {
        if (depth++ == 0) {
            source = from;
            crossings.setRelease(crossings.getPlain() + 1);
        }
    }

    public void exit() {
        if (--depth == 0) {
            source = "";
            crossings.setRelease(crossings.getPlain() + 1);
        }
    }
}
