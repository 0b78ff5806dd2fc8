package dev.verbena;

import dev.verbena.internal.connection.Server;
import java.net.InetSocketAddress;
import java.time.Duration;

/** A listening port that yields {@link Connection}s. Thread-safe. */
public final class Listener implements AutoCloseable {
    private final Server server;
    private final Duration idleTimeout;

    Listener(Server server, Duration idleTimeout) {
        this.server = server;
        this.idleTimeout = idleTimeout;
    }

    /** Returns the address, with the port that was picked. */
    public InetSocketAddress localAddress() {
        return server.localAddress();
    }

    /** Waits for a connection. It has no deadline, unless {@link ConnectionOptions#withTimeout} has set one. */
    public Connection accept() throws RdmaException {
        return accept(idleTimeout);
    }

    /**
     * Waits for a connection. A peer that fails half-way through connecting is logged and passed over.
     *
     * @throws RdmaException with {@link Reason#TIMED_OUT}, {@link Reason#CLOSED} or {@link Reason#INTERRUPTED}
     */
    public Connection accept(Duration timeout) throws RdmaException {
        return new Connection(server.accept(timeout));
    }

    /**
     * Gives each connection to the handler, on a virtual thread of its own, and closes it when the handler ends. What a
     * handler throws is logged, and {@linkplain Connection#abort aborts} that connection only.
     *
     * <p>It returns once the listener is closed and every handler has ended. Handlers are not interrupted: their calls on the
     * connection fail. An interrupt of this thread cuts its connections off too, and a second one ends the wait for the handlers.
     */
    public void serve(Handler handler) throws RdmaException {
        server.serve(session -> handler.handle(new Connection(session)));
    }

    /**
     * Stops listening, gives the handlers of {@link #serve} time to end by themselves, and then {@linkplain #close closes}. Do not
     * call it from a handler, which would wait for itself.
     *
     * @return whether all had ended by the deadline
     * @throws RdmaException with {@link Reason#INTERRUPTED}. The listener is closed all the same
     */
    public boolean drain(Duration limit) throws RdmaException {
        return server.drain(limit);
    }

    /**
     * Stops listening, and cuts off the connections under {@link #serve}, whose peers see a failure. Those that {@link #accept}
     * returned stay open.
     */
    @Override
    public void close() {
        server.close();
    }

    /** Has this closed on another thread, which is the way to close it from a callback. */
    public void closeLater() {
        server.closeLater();
    }

    /** What {@link #serve} does with each connection. */
    @FunctionalInterface
    public interface Handler {
        void handle(Connection connection) throws Exception;
    }
}
