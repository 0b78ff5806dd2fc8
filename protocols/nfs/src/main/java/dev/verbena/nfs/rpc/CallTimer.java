package dev.verbena.nfs.rpc;

import dev.verbena.common.Counters;
import org.jspecify.annotations.Nullable;

/** Times one call from its arrival, the wait for a thread included. It passes from thread to thread with its call. */
public final class CallTimer {
    private final Counters counters;
    private final long began;
    private @Nullable String name;

    public CallTimer(Counters counters) {
        this.counters = counters;
        began = counters.startTiming();
    }

    /** Names the call after its counter. A call that gets no name is not reported. */
    public void name(String counter) {
        name = counter;
    }

    void stop() {
        if (name != null) {
            counters.stopTiming(name, began);
        }
    }
}
