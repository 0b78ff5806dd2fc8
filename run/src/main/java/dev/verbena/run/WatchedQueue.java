package dev.verbena.run;

import static dev.verbena.rdmacore.ffi.Constants.ENOMEM;

import dev.verbena.run.guard.Check;
import dev.verbena.run.guard.MemoryWatch;
import dev.verbena.run.guard.Mistake;
import dev.verbena.run.guard.Posted;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/** Tells the guard, if it is on, of the requests of one send or receive queue. */
final class WatchedQueue {
    final Posted.Queue requests;

    private final Explanations explanations;
    private final @Nullable MemoryWatch watch;

    WatchedQueue(Adapter adapter, BooleanSupplier isLive) {
        requests = new Posted.Queue(isLive);
        explanations = adapter.explanations;
        watch = adapter.guard == null ? null : adapter.guard.memory();
    }

    /** Returns the ID that the device is to get. */
    long onPosted(long wrId, Posted.Use use, boolean isSignalled, ScatterGatherList list) {
        if (watch == null) {
            return wrId;
        }
        Posted request = new Posted(requests, wrId, use, isSignalled);
        list.addTo(request);
        return watch.onPosted(request);
    }

    void onWithdrawn(long id) {
        if (watch != null) {
            watch.onWithdrawn(id);
        }
    }

    void onBoundToFail(long id, String request, LocalError error) {
        String what = request + " will fail, since " + error.getMessage();
        if (watch == null) {
            explanations.give(what);
        } else {
            watch.onBoundToFail(
                    id,
                    new Mistake(Check.KEY, what, error.fix)
                            .with("registered", error.registeredAt)
                            .with("deregistered", error.deregisteredAt)
                            .here("posted"));
        }
    }

    Refusal full(String name, int depth) {
        if (watch != null) {
            watch.onFull(requests, name, depth);
        }
        return Refusal.ordinary(ENOMEM, name + " is full");
    }

    void onEmptied() {
        if (watch != null) {
            watch.onEmptied(requests);
        }
    }
}
