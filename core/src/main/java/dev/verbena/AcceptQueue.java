package dev.verbena;

import static java.util.Objects.requireNonNullElse;

import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.IntSupplier;
import org.jspecify.annotations.Nullable;

/** The connections of a {@link Listener} that are accepted, but not yet handed out. A slow one holds up no other. */
final class AcceptQueue {
    private static final int MAX_WAITING = 128;

    /** When there is no room, a peer that has taken this long to finish connecting gives up its place. */
    private static final Duration PATIENCE = Duration.ofSeconds(1);

    /** While there is room, a peer that pauses or is cut off in mid-handshake is waited for. */
    private static final Duration HANDSHAKE_LIMIT = Duration.ofSeconds(150);

    private final Device device;
    private final Acceptor acceptor;
    private final ConnectionOptions options;
    private final EventQueue outcomes;
    private final Map<QueuePair, Arrival> waiting = new LinkedHashMap<>();

    AcceptQueue(Acceptor acceptor, ConnectionOptions options) {
        this.device = acceptor.device;
        this.acceptor = acceptor;
        this.options = options;
        this.outcomes = new EventQueue(device, acceptor.waiters::wakeAll);
    }

    /** Returns the first connection that is up. {@code room} says how many more the caller would take. */
    Connection next(Duration timeout, IntSupplier room) throws RdmaException {
        device.guard().blocking("waiting for a peer", "take requests as events; see AcceptorOptions.withEvents");
        long deadline = device.waiting.deadlineAfter(timeout);
        do {
            Arrival inTheWay = oldestIfFull();
            boolean mayAdmit = inTheWay == null || device.waiting.hasPassed(inTheWay.dueNanos);
            acceptor.waiters.await(
                    device.waiting,
                    () -> acceptor.isClosed() || outcomes.hasEvents() || (mayAdmit && acceptor.requests.hasEvents()),
                    inTheWay != null && !mayAdmit && inTheWay.dueNanos - deadline < 0 ? inTheWay.dueNanos : deadline,
                    false);
            if (acceptor.isClosed()) {
                throw new RdmaException(Reason.CLOSED, acceptor + " is closed");
            }
            Connection connection = takeConnected();
            if (connection != null) {
                return connection;
            }
            if (mayAdmit && acceptor.requests.take() instanceof Event.ConnectRequested requested) {
                if (inTheWay != null) {
                    drop(inTheWay.endpoint.queuePair, "it was too slow while others were waiting");
                }
                admit(requested.request(), room.getAsInt());
            }
        } while (!device.waiting.hasPassed(deadline));
        throw acceptor.timedOut();
    }

    private @Nullable Connection takeConnected() throws RdmaException {
        for (Event event; (event = outcomes.take()) != null; ) {
            if (event instanceof Event.ConnectFailed failed) {
                drop(failed.queuePair(), failed.failure().message());
            } else if (event instanceof Event.Connected connected) {
                Arrival arrival = remove(connected.queuePair());
                if (arrival != null) {
                    try {
                        return new Connection(arrival.endpoint, options, connected.peer());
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
            endpoint = Endpoint.open(device, options, outcomes);
            add(new Arrival(endpoint, request.peer(), device.waiting.deadlineAfter(PATIENCE)));
            request.startAccept(
                    endpoint.queuePair,
                    options.wireParameters(endpoint.readFence.offered()).withDefaultTimeout(HANDSHAKE_LIMIT));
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
        if (!options.filter.test(greeting == null ? peer : greeting.strip(peer))) {
            return "this listener does not admit this peer";
        }
        if (options.raw && greeting != null) {
            return "this listener is raw; connect with ConnectionOptions.raw()";
        }
        if (!options.raw && greeting == null) {
            return requireNonNullElse(
                    ConnectionPrivateData.versionMismatch(peer.privateData()),
                    "this listener needs Verbena's flow control; only a raw listener takes raw peers");
        }
        return size() < room ? null : "the server is at its limit of " + options.maxConnections + " connections";
    }

    private void drop(QueuePair queuePair, String why) {
        Arrival arrival = remove(queuePair);
        if (arrival != null) {
            arrival.endpoint.close();
            Log.info("dropped the request from " + arrival.peer + ": " + why);
        }
    }

    /** Closes those that nobody has taken. The acceptor is closed. */
    void close() {
        List<Arrival> left;
        synchronized (this) {
            left = List.copyOf(waiting.values());
            waiting.clear();
        }
        for (Arrival arrival : left) {
            arrival.endpoint.queuePair.abort();
            arrival.endpoint.close();
        }
    }

    private synchronized void add(Arrival arrival) {
        acceptor.requireOpen();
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
