package dev.verbena;

import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;

/**
 * Something that a {@link Device} created, and that must be closed. Closing is safe from any thread, at any time, any
 * number of times. Closing the device closes all that it still holds.
 */
public abstract class Resource implements AutoCloseable {
    final Device device;

    /** What this keeps open. */
    private final List<Resource> used;

    // Guarded by the device's lifecycle lock.
    private final Set<Resource> users = new LinkedHashSet<>(0);
    private volatile boolean closed;

    Resource(Device device, Resource... used) {
        this.device = device;
        this.used = List.of(used);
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
        if (closed) {
            return;
        }
        device.lifecycle.lock();
        try {
            if (!closed) {
                closeOpen();
            }
        } finally {
            device.lifecycle.unlock();
        }
    }

    private void closeOpen() {
        users.stream().filter(user -> !user.closesWith(this)).findFirst().ifPresent(user -> {
            throw new IllegalStateException("cannot close " + this + " while " + user + " uses it; close that first");
        });
        beginClose();
        List.copyOf(users).reversed().forEach(Resource::close);
        closed = true;
        used.forEach(resource -> resource.users.remove(this));
        device.forget(this);
        release();
    }

    /** Records a fully built object. The caller holds the lifecycle lock. */
    final void attach() {
        used.forEach(resource -> resource.users.add(this));
    }

    /** Returns whether closing {@code parent} closes this too. Otherwise this keeps it open. */
    boolean closesWith(Resource parent) {
        return false;
    }

    /** The last chance to refuse, by throwing. */
    void beginClose() {}

    /** Gives back what this holds. Called once, under the lifecycle lock. */
    abstract void release();

    final void requireOpen() {
        if (closed) {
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
