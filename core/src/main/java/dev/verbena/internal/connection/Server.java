package dev.verbena.internal.connection;

import dev.verbena.Acceptor;
import dev.verbena.Device;
import dev.verbena.Failure;
import dev.verbena.Limit;
import dev.verbena.Listener;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.Verbena;
import dev.verbena.internal.Log;
import java.io.UncheckedIOException;
import java.net.InetSocketAddress;
import java.time.Duration;

/** Hands out the connections of a {@link Listener}, or runs a handler for each and cuts them off at the end. Thread-safe. */
public final class Server {
    private static final Failure STOPPED = new Failure(Reason.CLOSED, "the listener has stopped serving");

    private final Device device;
    private final ConnectionSettings settings;
    private final Acceptor acceptor;
    private final AcceptQueue arrivals;
    private final ConnectionGroup served;
    private final Runnable stop = this::stop;

    /** Set once the served connections are cut off, so that one which is just starting is too. */
    private volatile boolean stopped;

    public Server(OpenConnections connections, InetSocketAddress local, ConnectionSettings settings)
            throws RdmaException {
        this.device = connections.device;
        this.settings = settings;
        settings.check(device, Limit.ACCEPT_PRIVATE_DATA);
        if (settings.domain() != null) {
            settings.domainOn(device);
        }
        served = new ConnectionGroup(device);
        arrivals = new AcceptQueue(connections, local, settings);
        acceptor = arrivals.acceptor;
        device.addCloseHook(stop);
    }

    public InetSocketAddress localAddress() {
        return acceptor.localAddress();
    }

    public Session accept(Duration timeout) throws RdmaException {
        return arrivals.next(timeout, () -> Integer.MAX_VALUE).leaveToCaller();
    }

    public void serve(Handler handler) throws RdmaException {
        ConnectionGroup own = new ConnectionGroup(device);
        try {
            while (true) {
                start(arrivals.next(Verbena.FOREVER, () -> settings.maxConnections() - served.size()), handler, own);
            }
        } catch (RdmaException e) {
            if (e.reason() != Reason.CLOSED) {
                throw e;
            }
        } finally {
            awaitHandlers(own);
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
                serveOne(connection, handler);
            } finally {
                served.remove(connection);
                own.remove(connection);
            }
        });
    }

    private void serveOne(Session connection, Handler handler) {
        try {
            handler.handle(connection);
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

    public boolean drain(Duration limit) throws RdmaException {
        try {
            acceptor.close();
            arrivals.close();
            return served.awaitEmpty(limit);
        } finally {
            close();
        }
    }

    public void close() {
        acceptor.close();
        stop();
        device.removeCloseHook(stop);
    }

    private void stop() {
        arrivals.close();
        stopped = true;
        served.snapshot().forEach(connection -> connection.cutOff(STOPPED));
    }

    public void closeLater() {
        acceptor.closeLater();
        device.startThread("verbena-close", this::close);
    }

    public interface Handler {
        void handle(Session connection) throws Exception;
    }
}
