package dev.verbena;

import dev.verbena.spi.AcceptorDriver;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.function.BooleanSupplier;

/**
 * A listening port that yields {@link ConnectRequest}s. Thread-safe. Closing it rejects the undecided requests, and
 * leaves the accepted connections alone.
 */
public final class Acceptor extends Resource {
    private final AcceptorDriver driver;
    final boolean forDatagrams;
    private final WaitQueue waiters;
    private final EventQueue requests;
    private final boolean deliversEvents;
    private final BooleanSupplier ready;

    Acceptor(Device device, InetSocketAddress local, AcceptorOptions options) throws RdmaException {
        super(device);
        waiters = new WaitQueue();
        deliversEvents = options.events != null;
        forDatagrams = options.isForDatagrams();
        requests = options.events != null ? options.events : new EventQueue(device, waiters::wakeAll);
        ready = () -> isClosed() || requests.hasEvents();
        driver = device.driver.listen(
                local, options, request -> requests.add(new Event.ConnectRequested(new ConnectRequest(this, request))));
    }

    /** Returns the address, with the port that was picked. */
    public InetSocketAddress localAddress() {
        return driver.localAddress();
    }

    /**
     * Waits for a request.
     *
     * @throws RdmaException with {@link Reason#TIMED_OUT}, {@link Reason#CLOSED} or {@link Reason#INTERRUPTED}
     */
    public ConnectRequest next(Duration timeout) throws RdmaException {
        long deadlineNanos = device.waiting.deadlineAfter(timeout);
        device.guard().checkMayBlock("waiting for a peer", "take requests as events; see AcceptorOptions.withEvents");
        if (deliversEvents) {
            throw new IllegalStateException(this + " delivers its requests to an event queue; take them from there");
        }
        while (waiters.await(device.waiting, ready, deadlineNanos, false)) {
            if (isClosed()) {
                throw new RdmaException(Reason.CLOSED, this + " is closed");
            }
            if (requests.take() instanceof Event.ConnectRequested requested) {
                return requested.request();
            }
        }
        throw new RdmaException(
                Reason.TIMED_OUT, "no peer connected to " + Addresses.format(localAddress()) + " in time");
    }

    @Override
    void destroy() {
        driver.close();
        waiters.wakeAll();
    }

    @Override
    public String toString() {
        return "acceptor on " + Addresses.format(localAddress());
    }
}
