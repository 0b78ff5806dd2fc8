package dev.verbena.run;

import static dev.verbena.rdmacore.ffi.Constants.EBUSY;

import dev.verbena.rdmacore.ffi.VerbsStructs.Pd;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** What stands behind a C structure of the program's. The lock of {@link Verbs} guards it, but for its events. */
abstract class IbvObject {
    final IbvContext context;
    final Adapter adapter;
    final long address;
    volatile boolean isDestroyed;

    /** The objects that cannot be destroyed before this one. */
    private List<IbvObject> used;

    private final Set<IbvObject> users = new LinkedHashSet<>(0);
    private Runnable retire = () -> {};

    /** The events that the program has got and not acknowledged. Guarded by {@link #acknowledgements}. */
    private long unacknowledged;

    private final Object acknowledgements = new Object();

    IbvObject(IbvContext context, long address, @Nullable IbvObject... used) throws Refusal {
        this.context = context;
        this.address = address;
        this.used = new ArrayList<>();
        adapter = context.adapter;
        for (IbvObject other : used) {
            if (other != null) {
                this.used.add(requireSameContext(other));
            }
        }
        // Each structure starts with it.
        Pd.CONTEXT.set(address, context.address);
    }

    final <T extends IbvObject> T requireSameContext(T other) throws Refusal {
        if (!other.context.equals(context)) {
            throw Refusal.invalid("the " + other + " belongs to another ibv_context");
        }
        return other;
    }

    final void onCreated(Runnable retire) {
        this.retire = retire;
        useOnly(used);
        context.objects.add(this);
    }

    final void useOnly(List<IbvObject> others) {
        used.forEach(other -> other.users.remove(this));
        used = others;
        used.forEach(other -> other.users.add(this));
    }

    /** Throws if the program may not destroy this now. */
    void requireUnused() throws Refusal {
        if (!users.isEmpty()) {
            throw new Refusal(
                    EBUSY,
                    "the " + this + " is still used by the " + users.iterator().next());
        }
    }

    /** Lets go of what Verbena holds for this. */
    abstract void release();

    final void destroy() {
        isDestroyed = true;
        release();
        context.events.drop(this);
        useOnly(List.of());
        context.objects.remove(this);
    }

    /** Follows {@link #destroy}, and lets its address be used again. */
    final void retire() {
        retire.run();
    }

    /** Destroys its users first. */
    final void destroyWithUsers() {
        while (!users.isEmpty()) {
            users.iterator().next().destroyWithUsers();
        }
        destroy();
        retire();
    }

    /** {@code change} is positive for events that are handed out, and negative for acknowledgements. */
    final void countEvents(long change) {
        synchronized (acknowledgements) {
            unacknowledged += change;
            acknowledgements.notifyAll();
        }
    }

    /** As the man pages say, destroying waits until every event is acknowledged, so that no thread is left with one for a freed object. */
    final void awaitAcknowledgements() throws InterruptedException {
        synchronized (acknowledgements) {
            for (int seconds = 0; unacknowledged > 0; seconds++) {
                if (seconds == 1) {
                    adapter.explanations.give("destroying the " + this + " waits until the program has acknowledged "
                            + unacknowledged + " of its events");
                }
                acknowledgements.wait(1000);
            }
        }
    }
}
