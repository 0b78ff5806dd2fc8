package dev.verbena;

import java.util.Iterator;
import java.util.LinkedHashSet;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** Closes objects for callers that must not block: in order, on one thread that lives only while there are some. */
final class DeferredCloses {
    private final Device device;
    private final Set<AutoCloseable> queue = new LinkedHashSet<>();

    /** Those that something still needs. They get another try whenever that may have changed. */
    private final Set<AutoCloseable> postponed = new LinkedHashSet<>();

    private boolean running;
    private boolean retryDue;

    DeferredCloses(Device device) {
        this.device = device;
    }

    synchronized void add(AutoCloseable object) {
        queue.add(object);
        startIfIdle();
    }

    /** Something has closed, or a region's last request has completed. */
    synchronized void retry() {
        if (running || !postponed.isEmpty()) {
            retryDue = true;
            startIfIdle();
        }
    }

    private void startIfIdle() {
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
                synchronized (this) {
                    postponed.add(next);
                }
            } catch (Exception e) {
                Log.warn("closing " + next + " failed", e);
            }
        }
    }

    private synchronized @Nullable AutoCloseable take() {
        if (queue.isEmpty() && retryDue) {
            retryDue = false;
            queue.addAll(postponed);
            postponed.clear();
        }
        Iterator<AutoCloseable> oldest = queue.iterator();
        running = oldest.hasNext();
        if (!running) {
            return null;
        }
        AutoCloseable next = oldest.next();
        oldest.remove();
        return next;
    }
}
