package dev.verbena;

import java.util.LinkedHashSet;
import java.util.SequencedSet;
import org.jspecify.annotations.Nullable;

/** What runs when a {@link Device} begins to close. Thread-safe; the hooks run without any lock. */
final class CloseHooks {
    private final SequencedSet<Runnable> hooks = new LinkedHashSet<>();

    synchronized void add(Runnable hook) {
        hooks.add(hook);
    }

    synchronized void remove(Runnable hook) {
        hooks.remove(hook);
    }

    /** Runs each once, the youngest first, and then throws what the first to fail threw. */
    void run() {
        RuntimeException first = null;
        for (Runnable hook; (hook = take()) != null; ) {
            try {
                hook.run();
            } catch (RuntimeException e) {
                if (first == null) {
                    first = e;
                } else {
                    first.addSuppressed(e);
                }
            }
        }
        if (first != null) {
            throw first;
        }
    }

    private synchronized @Nullable Runnable take() {
        return hooks.isEmpty() ? null : hooks.removeLast();
    }
}
