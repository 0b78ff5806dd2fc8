package dev.verbena.iser.server;

import java.util.ArrayDeque;
import java.util.concurrent.Executor;

/**
 * Passes commands on in their order, and at most so many at a time. Thread-safe.
 *
 * <p>Each disk has one in front of the target's threads, so a slow disk leaves threads for the others. Each session has a shallower one in
 * front of each disk's, so sessions take turns there. Their command windows bound what waits.
 */
final class DiskQueue implements Executor {
    static final int DISK_DEPTH = 32;
    static final int SESSION_DEPTH = 16;

    private final Executor next;
    private final ArrayDeque<Runnable> waiting = new ArrayDeque<>();
    private int room;

    DiskQueue(Executor next, int depth) {
        this.next = next;
        room = depth;
    }

    /** The command must call {@link #release} once it is off the disk. */
    @Override
    public synchronized void execute(Runnable command) {
        waiting.add(command);
        passOn();
    }

    synchronized void release() {
        if (next instanceof DiskQueue shared) {
            shared.release();
        }
        room++;
        passOn();
    }

    private void passOn() {
        if (room > 0 && !waiting.isEmpty()) {
            room--;
            next.execute(waiting.remove());
        }
    }
}
