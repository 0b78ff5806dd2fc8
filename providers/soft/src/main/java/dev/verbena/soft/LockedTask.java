package dev.verbena.soft;

import java.util.concurrent.atomic.AtomicBoolean;
import org.jspecify.annotations.Nullable;

/** Work that can be {@linkplain SoftWorker#submit submitted} again and again, and is queued at most once. */
public final class LockedTask {
    final Runnable action;
    final AtomicBoolean queued = new AtomicBoolean();

    @Nullable
    LockedTask next;

    public LockedTask(Runnable action) {
        this.action = action;
    }
}
