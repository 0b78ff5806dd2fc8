package dev.verbena.run;

import static dev.verbena.rdmacore.ffi.Constants.EBUSY;

import dev.verbena.Verbena;
import dev.verbena.rdmacore.ffi.VerbsStructs.Pd;
import dev.verbena.run.guard.CallSite;
import dev.verbena.run.guard.Check;
import dev.verbena.run.guard.Mistake;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** What stands behind a C structure of the program's. The lock of the {@link Adapter} guards it, but for its events. */
abstract class IbvObject {
    /** Another thread may be about to acknowledge. */
    private static final long PATIENCE_NANOS = 1_000_000_000;

    final IbvContext context;
    final Adapter adapter;
    final long address;
    volatile boolean isDestroyed;

    // For the guard. An object that the program has not asked for has no place of creation, and is no leak.
    @Nullable
    CallSite createdAt = CallSite.current();

    volatile @Nullable CallSite destroyedAt;
    private volatile @Nullable CallSite gotEventAt;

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
            throw busy(
                    "is still used by the " + users.iterator().next(),
                    "destroy that first",
                    users.iterator().next());
        }
    }

    final Refusal busy(String why, String fix, @Nullable IbvObject user) {
        return new Refusal(
                EBUSY,
                new Mistake(Check.BUSY, "the " + this + ' ' + why + ", and so is not destroyed", fix)
                        .with("its user was created", user == null ? null : user.createdAt));
    }

    /** Lets go of what Verbena holds for this. */
    abstract void release();

    final void destroy() {
        destroyedAt = CallSite.current();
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
            gotEventAt = change > 0 ? CallSite.current() : gotEventAt;
            acknowledgements.notifyAll();
        }
    }

    final long unacknowledged() {
        synchronized (acknowledgements) {
            return unacknowledged;
        }
    }

    /** Returns the function that acknowledges its events. */
    String acknowledgingCall() {
        return "ibv_ack_async_event";
    }

    final Mistake unacknowledgedEvents(String when) {
        return new Mistake(
                        Check.EVENTS,
                        "the " + this + " lacks the acknowledgement of " + unacknowledged() + " of its events " + when,
                        "call " + acknowledgingCall() + " for each event, and before you destroy what it is for")
                .with("the last was taken", gotEventAt);
    }

    /** As the man pages say, destroying waits until every event is acknowledged, so that no thread is left with one for a freed object. */
    final void awaitAcknowledgements() throws InterruptedException {
        long deadline = Verbena.nanoTime() + PATIENCE_NANOS;
        synchronized (acknowledgements) {
            for (long left; unacknowledged > 0 && (left = deadline - Verbena.nanoTime()) > 0; ) {
                TimeUnit.NANOSECONDS.timedWait(acknowledgements, left);
            }
        }
        if (unacknowledged() > 0) {
            adapter.explanations.give(unacknowledgedEvents("as it is destroyed, so that call waits")
                    .here("destroyed"));
        }
        synchronized (acknowledgements) {
            while (unacknowledged > 0) {
                acknowledgements.wait();
            }
        }
    }
}
