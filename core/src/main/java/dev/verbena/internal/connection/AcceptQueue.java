package dev.verbena.internal.connection;

import dev.verbena.Acceptor;
import dev.verbena.AcceptorOptions;
import dev.verbena.Addresses;
import dev.verbena.ConnectParameters;
import dev.verbena.ConnectRequest;
import dev.verbena.Device;
import dev.verbena.Event;
import dev.verbena.EventQueue;
import dev.verbena.Limit;
import dev.verbena.Listener;
import dev.verbena.PeerInfo;
import dev.verbena.QueuePair;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.WaitSet;
import dev.verbena.internal.Log;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.OptionalLong;
import java.util.function.IntSupplier;
import org.jspecify.annotations.Nullable;

/** The connections of a {@link Listener} that are accepted, but not yet handed out. A slow one holds up no other. */
public final class AcceptQueue {
    private static final int MAX_WAITING = 128;

    /** When there is no room, a peer that has taken this long to finish connecting gives up its place. */
    private static final Duration PATIENCE = Duration.ofSeconds(1);

    /** While there is room, a peer that pauses or is cut off in mid-handshake is waited for. */
    private static final Duration HANDSHAKE_LIMIT = Duration.ofSeconds(150);

    public final Acceptor acceptor;

    private final OpenConnections connections;
    private final Device device;
    private final ConnectionSettings settings;
    private final WaitSet waiters;
    private final EventQueue requests;
    private final EventQueue outcomes;

    // Guarded by this monitor.
    private final Map<QueuePair, Arrival> waiting = new LinkedHashMap<>();
    private boolean closed;

    public AcceptQueue(OpenConnections connections, InetSocketAddress local, ConnectionSettings settings)
            throws RdmaException {
        this.connections = connections;
        this.device = connections.device;
        this.settings = settings;
        settings.check(device, Limit.ACCEPT_PRIVATE_DATA);
        if (settings.domain != null) {
            settings.domainOn(device);
        }
        waiters = new WaitSet(device);
        requests = device.createEventQueue(waiters::wakeAll);
        outcomes = device.createEventQueue(waiters::wakeAll);
        OptionalLong serviceId = settings.parameters.serviceId();
        AcceptorOptions options = AcceptorOptions.defaults().withEvents(requests);
        acceptor = device.connectionManager()
                .listen(local, serviceId.isPresent() ? options.withServiceId(serviceId.getAsLong()) : options);
    }

    /** Returns the first connection that is up. {@code room} says how many more the caller would take. */
    public Session next(Duration timeout, IntSupplier room) throws RdmaException {
        device.guard().checkMayBlock("waiting for a peer", "take requests as events; see AcceptorOptions.withEvents");
        long deadline = device.deadlineAfter(timeout);
        do {
            Arrival inTheWay = oldestIfFull();
            boolean mayAdmit = inTheWay == null || inTheWay.endpoint.hasPassed(inTheWay.dueNanos);
            waiters.await(
                    () -> acceptor.isClosed() || outcomes.hasEvents() || (mayAdmit && requests.hasEvents()),
                    inTheWay != null && !mayAdmit && inTheWay.dueNanos - deadline < 0 ? inTheWay.dueNanos : deadline);
            if (acceptor.isClosed()) {
                throw new RdmaException(Reason.CLOSED, acceptor + " is closed");
            }
            Session connection = takeConnected();
            if (connection != null) {
                return connection;
            }
            if (mayAdmit && take(requests) instanceof Event.ConnectRequested requested) {
                if (inTheWay != null) {
                    drop(inTheWay.endpoint.queuePair, "it was too slow while others were waiting");
                }
                admit(requested.request(), room.getAsInt());
            }
        } while (device.nanoTime() - deadline < 0);
        throw new RdmaException(
                Reason.TIMED_OUT, "no peer connected to " + Addresses.format(acceptor.localAddress()) + " in time");
    }

    private static @Nullable Event take(EventQueue events) throws RdmaException {
        return events.hasEvents() ? events.next(Duration.ZERO).orElse(null) : null;
    }

    private @Nullable Session takeConnected() throws RdmaException {
        for (Event event; (event = take(outcomes)) != null; ) {
            if (event instanceof Event.ConnectFailed failed) {
                drop(failed.queuePair(), failed.failure().message());
            } else if (event instanceof Event.Connected connected) {
                Arrival arrival = remove(connected.queuePair());
                if (arrival != null) {
                    try {
                        return new Session(arrival.endpoint, connected.peer());
                    } catch (RdmaException | RuntimeException e) {
                        arrival.endpoint.close();
                        Log.info("dropped the request from " + arrival.peer + ": " + e);
                    }
                }
            }
        }
        return null;
    }

    private void admit(ConnectRequest request, int room) {
        Endpoint endpoint = null;
        try {
            String refusal = refusalOf(request.peer(), room);
            if (refusal != null) {
                request.reject(refusal);
                return;
            }
            endpoint = Endpoint.open(connections, settings, outcomes);
            add(new Arrival(endpoint, request.peer(), device.deadlineAfter(PATIENCE)));
            ConnectParameters parameters = endpoint.wireParameters();
            request.startAccept(
                    endpoint.queuePair, parameters.hasTimeout() ? parameters : parameters.withTimeout(HANDSHAKE_LIMIT));
        } catch (RdmaException | RuntimeException e) {
            if (endpoint != null) {
                remove(endpoint.queuePair);
                endpoint.close();
            }
            if (request.isPending()) {
                request.reject("the server cannot take the connection now");
            }
            if (!acceptor.isClosed()) {
                Log.info("dropped " + request + ": " + e);
            }
        }
    }

    private @Nullable String refusalOf(PeerInfo peer, int room) {
        ConnectionPrivateData greeting = ConnectionPrivateData.decode(peer.privateData());
        if (!settings.filter.test(greeting == null ? peer : greeting.strip(peer))) {
            return "this listener does not admit this peer";
        }
        if (settings.raw && greeting != null) {
            return "this listener is raw; connect with ConnectionOptions.raw()";
        }
        if (!settings.raw && greeting == null) {
            return ConnectionPrivateData.whyRefused(
                    peer.privateData(),
                    "this listener needs Verbena's flow control; only a raw listener takes raw peers");
        }
        return size() < room ? null : "the server is at its limit of " + settings.maxConnections + " connections";
    }

    private void drop(QueuePair queuePair, String why) {
        Arrival arrival = remove(queuePair);
        if (arrival != null) {
            arrival.endpoint.close();
            Log.info("dropped the request from " + arrival.peer + ": " + why);
        }
    }

    /** Closes those that nobody has taken. It admits no more, and wakes the threads that wait for a closed acceptor. */
    public void close() {
        List<Arrival> left;
        synchronized (this) {
            closed = true;
            left = List.copyOf(waiting.values());
            waiting.clear();
        }
        waiters.wakeAll();
        for (Arrival arrival : left) {
            arrival.endpoint.queuePair.abort();
            arrival.endpoint.close();
        }
    }

    private synchronized void add(Arrival arrival) {
        if (closed) {
            throw new IllegalStateException(acceptor + " is closed");
        }
        waiting.put(arrival.endpoint.queuePair, arrival);
    }

    private synchronized @Nullable Arrival remove(QueuePair queuePair) {
        return waiting.remove(queuePair);
    }

    private synchronized int size() {
        return waiting.size();
    }

    private synchronized @Nullable Arrival oldestIfFull() {
        return waiting.size() < MAX_WAITING ? null : waiting.values().iterator().next();
    }

    private record Arrival(Endpoint endpoint, PeerInfo peer, long dueNanos) {}
}
