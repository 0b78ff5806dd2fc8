package dev.verbena.guard;

import java.util.concurrent.atomic.AtomicLong;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/** A completion or event queue, as the {@link StallWatch} sees it. The queue holds this; the watch only looks. */
public final class PolledQueue {
    final Object name;
    final BooleanSupplier hasWork;

    final AtomicLong polls = new AtomicLong();

    /** Until it is first polled, its creator is taken to be the one that should. Null after a hand-over. */
    volatile @Nullable Callbacks poller = Callbacks.ofThisThread();

    // The watch's own.
    long pollsSeen;
    int ticksStarved;

    public PolledQueue(Object name, BooleanSupplier hasWork) {
        this.name = name;
        this.hasWork = hasWork;
    }

    public void onPoll() {
        Callbacks last = poller;
        if (last == null || !last.thread.equals(Thread.currentThread())) {
            poller = Callbacks.ofThisThread();
        }
        polls.setRelease(polls.getPlain() + 1);
    }

    public void onHandOver() {
        poller = null;
    }
}
