package dev.verbena;

import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.Collections;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.OptionalLong;
import java.util.Set;
import java.util.concurrent.atomic.AtomicBoolean;

/** A listening port that yields {@link Connection}s. Thread-safe. */
public final class Listener implements AutoCloseable {
    private final Device device;
    private final ConnectionOptions options;
    private final Acceptor acceptor;
    private final Arrivals arrivals;

    Listener(Device device, InetSocketAddress local, ConnectionOptions options) throws RdmaException {
        this.device = device;
        this.options = options;
        options.requireRoomForGreeting(device, Limit.ACCEPT_PRIVATE_DATA);
        options.wireParametersOn(device).check(device.capabilities(), Limit.ACCEPT_PRIVATE_DATA);
        if (options.domain != null) {
            options.domain.requireOpenOn(device);
        }
        OptionalLong serviceId = options.parameters.serviceId();
        AcceptorOptions defaults = AcceptorOptions.defaults();
        acceptor = device.connectionManager()
                .listen(local, serviceId.isPresent() ? defaults.withServiceId(serviceId.getAsLong()) : defaults);
        arrivals = new Arrivals(acceptor, options);
    }

    /** Returns the address, with the port that was picked. */
    public InetSocketAddress localAddress() {
        return acceptor.localAddress();
    }

    /** Waits for a connection, up to the timeout of the options. */
    public Connection accept() throws RdmaException {
        return accept(options.timeout);
    }

    /**
     * Waits for a connection. A peer that fails half-way through connecting is logged and passed over.
     *
     * @throws RdmaException with {@link Reason#TIMED_OUT}, {@link Reason#CLOSED} or {@link Reason#INTERRUPTED}
     */
    public Connection accept(Duration timeout) throws RdmaException {
        Connection connection = arrivals.next(timeout, () -> Integer.MAX_VALUE);
        connection.leaveToCaller();
        return connection;
    }

    /**
     * Gives each connection to the handler, on a virtual thread of its own, and closes it when the handler ends. What a
     * handler throws is logged, and {@linkplain Connection#abort aborts} that connection only. When the listener is closed, this closes the connections
     * that are left, and returns.
     */
    public void serve(Handler handler) throws RdmaException {
        // In order, so that a simulation replays exactly.
        Set<Connection> open = Collections.synchronizedSet(new LinkedHashSet<>());
        AtomicBoolean stopped = new AtomicBoolean();
        try {
            while (true) {
                Connection connection = arrivals.next(Waiting.FOREVER, () -> options.maxConnections - open.size());
                open.add(connection);
                device.waiting.scheduler.start("verbena-serve", () -> {
                    try {
                        serveOne(connection, handler, stopped);
                    } finally {
                        open.remove(connection);
                    }
                });
            }
        } catch (RdmaException e) {
            if (e.reason() != Reason.CLOSED) {
                throw e;
            }
        } finally {
            stopped.set(true);
            List.copyOf(open).forEach(connection -> connection.closeWithin(Duration.ZERO));
        }
    }

    private static void serveOne(Connection connection, Handler handler, AtomicBoolean stopped) {
        try {
            handler.handle(connection);
            connection.close();
        } catch (RdmaException e) {
            if (!stopped.get()) {
                Log.info(String.valueOf(e.getMessage()));
            }
        } catch (Exception e) {
            Log.warn("the handler of the " + connection + " failed", e);
        } finally {
            // After a failure, the peer must not take half an answer for a whole one.
            connection.abort();
        }
    }

    /** Stops listening. Connections that {@link #accept} returned stay open. */
    @Override
    public void close() {
        acceptor.close();
        arrivals.close();
    }

    /** Has this closed on another thread, which is the way to close it from a callback. */
    public void closeLater() {
        acceptor.closeLater();
        device.waiting.scheduler.start("verbena-close", this::close);
    }

    /** What {@link #serve} does with each connection. */
    @FunctionalInterface
    public interface Handler {
        void handle(Connection connection) throws Exception;
    }
}
