package dev.verbena;

import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.OptionalLong;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicBoolean;
import org.jspecify.annotations.Nullable;

/** A listening port that yields {@link Connection}s. Thread-safe. */
public final class Listener implements AutoCloseable {
    private final Device device;
    private final ConnectionOptions options;
    private final Acceptor acceptor;

    Listener(Device device, InetSocketAddress local, ConnectionOptions options) throws RdmaException {
        this.device = device;
        this.options = options;
        options.wireParameters().check(device.capabilities(), Limit.ACCEPT_PRIVATE_DATA);
        if (options.domain != null) {
            options.domain.requireOpenOn(device);
        }
        OptionalLong serviceId = options.parameters.serviceId();
        AcceptorOptions defaults = AcceptorOptions.defaults();
        acceptor = device.connectionManager()
                .listen(local, serviceId.isPresent() ? defaults.withServiceId(serviceId.getAsLong()) : defaults);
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
        long deadline = device.waiting.deadlineAfter(timeout);
        while (true) {
            Connection connection = admit(acceptor.nextUntil(deadline), false);
            if (connection != null) {
                return connection;
            }
        }
    }

    /**
     * Gives each connection to the handler, on a virtual thread of its own, and closes it when the handler ends. What a
     * handler throws is logged, and costs that connection only. When the listener is closed, this closes the connections
     * that are left, and returns.
     */
    public void serve(Handler handler) throws RdmaException {
        Set<Connection> open = ConcurrentHashMap.newKeySet();
        Semaphore room = new Semaphore(options.maxConnections);
        AtomicBoolean stopped = new AtomicBoolean();
        try {
            while (true) {
                ConnectRequest request = acceptor.next(Waiting.FOREVER);
                if (!room.tryAcquire()) {
                    request.reject("the server is at its limit of " + options.maxConnections + " connections");
                    continue;
                }
                device.waiting.scheduler.start("verbena-serve", () -> {
                    try {
                        serveOne(request, handler, open, stopped);
                    } finally {
                        room.release();
                    }
                });
            }
        } catch (RdmaException e) {
            if (e.reason() != Reason.CLOSED) {
                throw e;
            }
        } finally {
            stopped.set(true);
            open.forEach(connection -> connection.closeWithin(Duration.ZERO));
        }
    }

    private void serveOne(ConnectRequest request, Handler handler, Set<Connection> open, AtomicBoolean stopped) {
        Connection connection = admit(request, true);
        if (connection == null) {
            return;
        }
        open.add(connection);
        try (connection) {
            if (!stopped.get()) {
                handler.handle(connection);
            }
        } catch (RdmaException e) {
            if (!stopped.get()) {
                Log.info(String.valueOf(e.getMessage()));
            }
        } catch (Exception e) {
            Log.warn("the handler of the " + connection + " failed", e);
        } finally {
            open.remove(connection);
        }
    }

    /** Returns null if the peer is turned away, or does not finish connecting. */
    private @Nullable Connection admit(ConnectRequest request, boolean served) {
        boolean peerIsRaw = Greeting.decode(request.peer().privateData()) == null;
        if (peerIsRaw != options.raw) {
            request.reject(
                    options.raw
                            ? "this listener is raw; connect with ConnectionOptions.raw()"
                            : "this listener needs Verbena's flow control; only a raw listener takes raw peers");
            return null;
        }
        try {
            return Connection.accept(device, request, options, served);
        } catch (RdmaException | LimitExceededException | IllegalStateException e) {
            if (request.isPending()) {
                request.reject("the server is out of resources");
            }
            if (!acceptor.isClosed()) {
                Log.info("dropped " + request + ": " + e.getMessage());
            }
            return null;
        }
    }

    /** Stops listening. Connections that {@link #accept} returned stay open. */
    @Override
    public void close() {
        acceptor.close();
    }

    /** Has this closed on another thread, which is the way to close it from a callback. */
    public void closeLater() {
        acceptor.closeLater();
    }

    /** What {@link #serve} does with each connection. */
    @FunctionalInterface
    public interface Handler {
        void handle(Connection connection) throws Exception;
    }
}
