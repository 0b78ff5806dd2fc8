package dev.verbena.soft;

import java.util.concurrent.atomic.AtomicBoolean;
import org.jspecify.annotations.Nullable;

/** Work that can be {@linkplain Engine#submit submitted} again and again, and is queued at most once. */
public final class Task {
    final Runnable action;
    final AtomicBoolean queued = new AtomicBoolean();

    @Nullable
    Task next;

    public Task(Runnable action) {
        this.action = action;
    }
}
