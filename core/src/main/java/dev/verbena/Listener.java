package dev.verbena;

import dev.verbena.internal.Log;
import dev.verbena.internal.connection.AcceptQueue;
import dev.verbena.internal.connection.ConnectionGroup;
import dev.verbena.internal.connection.ConnectionSettings;
import dev.verbena.internal.connection.OpenConnections;
import dev.verbena.internal.connection.Session;
import java.io.UncheckedIOException;
import java.net.InetSocketAddress;
import java.time.Duration;
import org.jspecify.annotations.Nullable;

/** A listening port that yields {@link Connection}s. Thread-safe. */
public final class Listener implements AutoCloseable {
    private static final Failure STOPPED = new Failure(Reason.CLOSED, "the listener has stopped serving");

    /** Bound while a handler runs. */
    private static final ScopedValue<Listener> HANDLING = ScopedValue.newInstance();

    private final Device device;
    private final ConnectionSettings settings;
    private final Acceptor acceptor;
    private final AcceptQueue arrivals;
    private final ConnectionGroup served;
    private final Runnable stop = this::stop;

    /** Set once the served connections are cut off, so that one which is just starting is too. */
    private volatile boolean stopped;

    /** Whether the thread of {@link Device#serve} runs. */
    private volatile boolean servesInBackground;

    private volatile @Nullable Throwable backgroundFailure;

    /** The threads that wait for serving to stop. Those that wait on {@link #served} are woken whenever it empties, which may be at each connection. */
    private final WaitSet joiners;

    Listener(OpenConnections connections, InetSocketAddress local, ConnectionSettings settings) throws RdmaException {
        this.device = connections.device;
        this.settings = settings;
        served = new ConnectionGroup(device);
        joiners = new WaitSet(device);
        arrivals = new AcceptQueue(connections, local, settings);
        acceptor = arrivals.acceptor;
        device.addCloseHook(stop);
    }

    /** Returns the address, with the port that was picked. */
    public InetSocketAddress localAddress() {
        return acceptor.localAddress();
    }

    /** Waits for a connection. It has no deadline, unless {@link ConnectionOptions#withTimeout} has set one. */
    public Connection accept() throws RdmaException {
        return accept(settings.idleTimeout);
    }

    /**
     * Waits for a connection. A peer that fails half-way through connecting is logged and passed over.
     *
     * @throws RdmaException with {@link Reason#TIMED_OUT}, {@link Reason#CLOSED} or {@link Reason#INTERRUPTED}
     */
    public Connection accept(Duration timeout) throws RdmaException {
        return new Connection(arrivals.next(timeout, () -> Integer.MAX_VALUE).leaveToCaller());
    }

    /**
     * Gives each connection to the handler, on a virtual thread of its own, and closes it when the handler ends. What a
     * handler throws is logged, and {@linkplain Connection#abort aborts} that connection only.
     *
     * <p>It returns once the listener is closed and every handler has ended. Handlers are not interrupted: their calls on the
     * connection fail. An interrupt of this thread cuts its connections off too, and a second one ends the wait for the handlers.
     */
    public void serve(Handler handler) throws RdmaException {
        ConnectionGroup own = new ConnectionGroup(device);
        try {
            while (true) {
                start(arrivals.next(Verbena.FOREVER, () -> settings.maxConnections - served.size()), handler, own);
            }
        } catch (RdmaException e) {
            if (e.reason() != Reason.CLOSED) {
                throw e;
            }
        } finally {
            awaitHandlers(own);
        }
    }

    void serveInBackground(Handler handler) {
        servesInBackground = true;
        device.startThread("verbena-accept", () -> {
            try {
                serve(handler);
            } catch (RdmaException | RuntimeException | Error e) {
                backgroundFailure = e;
                Log.warn("stopped serving on " + Addresses.format(localAddress()), e);
            } finally {
                stopListening();
                servesInBackground = false;
                joiners.wakeAll();
            }
        });
    }

    /**
     * Waits until the listener is closed and every handler has ended.
     *
     * @throws RdmaException what ended the server of {@link Device#serve}, if it failed, or with {@link Reason#INTERRUPTED}
     */
    public void join() throws RdmaException {
        joiners.await(() -> stopped && !servesInBackground, device.deadlineAfter(Verbena.FOREVER));
        served.awaitEmpty(Verbena.FOREVER);
        Throwable failure = backgroundFailure;
        if (failure != null) {
            throw new RdmaException(
                    failure instanceof RdmaException known ? known.reason() : Reason.CLOSED,
                    "stopped serving on " + Addresses.format(localAddress()) + ": " + failure,
                    failure);
        }
    }

    private void start(Session connection, Handler handler, ConnectionGroup own) {
        served.add(connection);
        own.add(connection);
        if (stopped) {
            connection.cutOff(STOPPED);
        }
        device.startThread("verbena-serve", () -> {
            try {
                ScopedValue.where(HANDLING, this).run(() -> serveOne(connection, handler));
            } finally {
                served.remove(connection);
                own.remove(connection);
            }
        });
    }

    private void serveOne(Session connection, Handler handler) {
        try {
            handler.handle(new Connection(connection));
            connection.close();
        } catch (Exception e) {
            if (!((e instanceof UncheckedIOException ? e.getCause() : e) instanceof RdmaException failure)) {
                Log.warn("the handler of the " + connection + " failed", e);
            } else if (failure.reason() != Reason.CLOSED || !stopped) {
                Log.info(String.valueOf(failure.getMessage()));
            }
        } finally {
            // After a failure, the peer must not take half an answer for a whole one.
            connection.abort();
        }
    }

    private void awaitHandlers(ConnectionGroup own) throws RdmaException {
        try {
            // After a close they are cut off already, or are being drained.
            if (acceptor.isClosed()) {
                own.awaitEmpty(Verbena.FOREVER);
            }
        } finally {
            own.snapshot().forEach(connection -> connection.cutOff(STOPPED));
            boolean interrupted = Thread.interrupted();
            own.awaitEmpty(Verbena.FOREVER);
            if (interrupted) {
                Thread.currentThread().interrupt();
            }
        }
    }

    /**
     * Stops listening, gives the handlers of {@link #serve} time to end by themselves, and then cuts off those that are left. It
     * does not wait for these, as {@link #close} and {@link #join} do. Do not call it from a handler, which would wait for itself.
     *
     * @return whether all had ended by the deadline
     * @throws RdmaException with {@link Reason#INTERRUPTED}. The listener is closed all the same
     */
    public boolean drain(Duration limit) throws RdmaException {
        try {
            acceptor.close();
            arrivals.close();
            return served.awaitEmpty(limit);
        } finally {
            stopListening();
        }
    }

    /**
     * Stops listening, and cuts off the connections under {@link #serve}, whose peers see a failure. Those that {@link #accept}
     * returned stay open. A listener from {@link Device#serve} then waits for its handlers, up to the {@linkplain ConnectionOptions#withTimeout
     * timeout}, so that what they use can be closed next. It does not wait in a handler, or once the thread is interrupted.
     */
    @Override
    public void close() {
        stopListening();
        if (servesInBackground && !HANDLING.isBound()) {
            try {
                joiners.await(() -> !servesInBackground, device.deadlineAfter(settings.timeout));
            } catch (RdmaException interrupted) {
                // The handlers end by themselves.
            }
        }
    }

    private void stopListening() {
        acceptor.close();
        stop();
        device.removeCloseHook(stop);
    }

    private void stop() {
        arrivals.close();
        stopped = true;
        served.snapshot().forEach(connection -> connection.cutOff(STOPPED));
        joiners.wakeAll();
    }

    /** Has this closed on another thread, which is the way to close it from a callback. */
    public void closeLater() {
        acceptor.closeLater();
        device.startThread("verbena-close", this::close);
    }

    /** What {@link #serve} does with each connection. */
    @FunctionalInterface
    public interface Handler {
        void handle(Connection connection) throws Exception;
    }
}
