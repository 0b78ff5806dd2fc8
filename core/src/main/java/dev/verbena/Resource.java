package dev.verbena;

import dev.verbena.guard.Site;
import java.util.Arrays;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Something that a {@link Device} created, and that must be closed. Closing is safe from any thread, at any time, any
 * number of times. Closing the device closes all that it still holds.
 */
public abstract class Resource implements AutoCloseable {
    final Device device;

    /** Null unless the guard should report this as a leak. */
    volatile @Nullable Site createdAt;

    /** What the program knows this as, if not by its own name. */
    volatile @Nullable String leakName;

    /** What it has taken of the {@link HeapShare}. */
    long heapBytes;

    /** What this keeps open. */
    private final List<Resource> used;

    // Guarded by the device's lifecycle lock.
    private final Set<Resource> users = new LinkedHashSet<>(0);

    /** How many of the users keep this open, and do not close with it. */
    private int blockingUsers;

    private volatile boolean closeDeferred;
    private boolean closesWhenUnused;
    private volatile boolean closed;
    private final AutoCloseable closeNow = this::closeNow;

    Resource(Device device, @Nullable Resource... used) {
        this.device = device;
        this.used = Arrays.stream(used).filter(Objects::nonNull).toList();
        this.createdAt = device.guard().siteIfOn();
    }

    public final Device device() {
        return device;
    }

    public final boolean isClosed() {
        return closed;
    }

    /**
     * Closes this.
     *
     * @throws IllegalStateException if an open object or unfinished work still needs it, which the message names; it
     *     then stays open
     */
    @Override
    public final void close() {
        if (!closed) {
            device.guard().closing(this);
            onCloseAsked();
            closeNow();
        }
    }

    /**
     * Has this closed on another thread, as soon as nothing needs it any more. It returns at once, which makes it the
     * way to close from a callback, and to let go of a region that still has work posted.
     */
    public final void closeLater() {
        if (!closed) {
            onCloseAsked();
            beforeCloseLater();
            createdAt = null;
            closeDeferred = true;
            device.deferredCloses.add(closeNow);
        }
    }

    /** Tries again what {@link #closeLater} asked for, if it did. Called when the last user or request is gone. */
    final void retryDeferredClose() {
        if (closeDeferred && !closed) {
            device.deferredCloses.add(closeNow);
        }
    }

    /** Closes this now, or else with its last user. The caller holds the lifecycle lock. */
    final void closeWhenUnused() {
        closesWhenUnused = true;
        closeIfAbandoned();
    }

    private void closeIfAbandoned() {
        if (closesWhenUnused && blockingUsers == 0) {
            closesWhenUnused = false;
            closeNow();
        }
    }

    /** Internal close. Skips the guard's ownership and blocking checks. */
    final void closeNow() {
        if (closed) {
            return;
        }
        try (var _ = device.lifecycle.hold()) {
            if (closed) {
                return;
            }
            closeOpen();
        }
        afterDestroy();
    }

    private void closeOpen() {
        if (blockingUsers > 0) {
            Resource user = users.stream()
                    .filter(each -> !each.closesWith(this))
                    .findFirst()
                    .orElseThrow();
            throw new IllegalStateException("cannot close " + this + " while " + user + " uses it; close that first");
        }
        beginClose();
        closeUsers();
        closed = true;
        used.forEach(resource -> resource.removeUser(this));
        device.forget(this);
        destroy();
        used.forEach(Resource::closeIfAbandoned);
    }

    /** The caller holds the lifecycle lock. */
    final void closeUsers() {
        List.copyOf(users).reversed().forEach(Resource::closeNow);
    }

    /** The caller holds the lifecycle lock. */
    final void closeGrants() {
        users.stream().filter(Grant.class::isInstance).toList().forEach(Resource::closeNow);
    }

    /** Records a fully built object. The caller holds the lifecycle lock. */
    final void attach() {
        used.forEach(resource -> resource.addUser(this));
    }

    private void addUser(Resource user) {
        if (users.add(user) && !user.closesWith(this)) {
            blockingUsers++;
        }
    }

    private void removeUser(Resource user) {
        if (users.remove(user) && !user.closesWith(this) && --blockingUsers == 0) {
            retryDeferredClose();
        }
    }

    /** Returns whether closing {@code parent} closes this too. Otherwise this keeps it open. */
    boolean closesWith(Resource parent) {
        return false;
    }

    /** Lets the guard see the thread that asks for this to be closed. */
    void onCloseAsked() {}

    void beforeCloseLater() {}

    void onUsedAfterClose() {}

    /** The last chance to refuse, by throwing. */
    void beginClose() {}

    /** Gives back what this holds. Called once, under the lifecycle lock. */
    abstract void destroy();

    /** The slow part of closing, which other threads need not wait for. */
    void afterDestroy() {}

    final void requireOpen() {
        if (closed) {
            onUsedAfterClose();
            throw new IllegalStateException(this + " is closed");
        }
    }

    final void requireOpenOn(Device expected) {
        if (!device.equals(expected)) {
            throw new IllegalArgumentException(this + " belongs to another device");
        }
        requireOpen();
    }
}
