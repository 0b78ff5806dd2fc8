package dev.verbena;

import dev.verbena.spi.EventDescriptorDriver;

/**
 * A file descriptor that is readable while an {@link EventQueue} has events, for a loop that waits in {@code poll} or {@code epoll}: the {@code fd}
 * of an {@code ibv_comp_channel} or an {@code rdma_event_channel}. Thread-safe.
 *
 * <p>The loop only waits on it, and neither reads nor closes it. Taking the last event makes it unreadable. It may be readable for an event
 * that has since been dropped, until the next poll of the queue.
 */
public final class EventDescriptor extends Resource {
    private final EventQueue queue;
    private final EventDescriptorDriver driver;

    /** Guarded by the queue's monitor. */
    private boolean readable;

    EventDescriptor(Device device, EventQueue queue) throws RdmaException {
        super(device);
        this.queue = queue;
        driver = device.driver.openEventDescriptor();
    }

    /** Returns the descriptor's number, which is valid until this closes. */
    public int number() {
        requireOpen();
        return driver.number();
    }

    void setReadable(boolean now) {
        if (readable != now) {
            readable = now;
            driver.setReadable(now);
        }
    }

    @Override
    void destroy() {
        queue.setDescriptor(null);
        driver.close();
    }

    @Override
    public String toString() {
        return "descriptor of an event queue";
    }
}
