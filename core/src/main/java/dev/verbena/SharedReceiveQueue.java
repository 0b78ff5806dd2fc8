package dev.verbena;

import dev.verbena.internal.Checks;
import dev.verbena.spi.SharedReceiveQueueDriver;
import org.jspecify.annotations.Nullable;

/**
 * Receives that several queue pairs draw from, so that memory grows with the traffic and not with the connections.
 *
 * <p>A queue pair that ends flushes only the receive that it was filling. Those that it took are reported even after
 * it is closed, so no buffer is lost. All its queue pairs belong to one {@link Worker}.
 */
public final class SharedReceiveQueue extends Resource {
    final ProtectionDomain domain;
    final SharedReceiveQueueDriver driver;

    /** That of its first queue pair. Guarded by the device's lifecycle lock. */
    @Nullable
    Worker worker;

    private final RequestRing ring;
    private final ReceiveQueue receives;
    private volatile EventQueue events;

    SharedReceiveQueue(ProtectionDomain domain, int depth, int segments) throws RdmaException {
        super(domain.device, domain);
        this.domain = domain;
        events = device.events();
        ring = RequestRing.forReceives(this, domain, depth, segments);
        Event low = new Event.ReceivesLow(this);
        driver = domain.driver.createSharedReceiveQueue(ring, () -> events.replace(low));
        receives = new ReceiveQueue(ring, driver::flush, null);
    }

    /** Returns where to post. */
    public ReceiveQueue receiveQueue() {
        return receives;
    }

    /** Asks for one {@link Event.ReceivesLow} when a message leaves fewer than {@code watermark} receives. */
    public void requestEventBelow(int watermark, EventQueue events) throws RdmaException {
        Checks.between("watermark", watermark, 1, ring.depth());
        requireOpen();
        events.requireOn(device);
        this.events = events;
        driver.armLowWatermark(watermark);
    }

    @Override
    void onCloseAsked() {
        ring.mayClose();
    }

    @Override
    void destroy() {
        driver.close();
        ring.close();
    }

    @Override
    public String toString() {
        return "shared receive queue of " + ring.depth();
    }
}
