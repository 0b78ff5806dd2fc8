package dev.verbena.ipoib.link;

import dev.verbena.Acceptor;
import dev.verbena.AcceptorOptions;
import dev.verbena.CompletionHandler;
import dev.verbena.ConnectParameters;
import dev.verbena.ConnectRequest;
import dev.verbena.Event;
import dev.verbena.Failure;
import dev.verbena.Feature;
import dev.verbena.LimitExceededException;
import dev.verbena.Opcode;
import dev.verbena.PeerInfo;
import dev.verbena.QueuePair;
import dev.verbena.QueuePairOptions;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.SharedReceiveQueue;
import dev.verbena.Status;
import dev.verbena.common.Log;
import dev.verbena.ipoib.link.Connection.Service;
import dev.verbena.ipoib.link.Tally.Count;
import dev.verbena.ipoib.wire.HardwareAddress;
import dev.verbena.ipoib.wire.Ip;
import dev.verbena.ipoib.wire.Packet;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.EnumSet;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** Connected mode (RFC 4755): connections are made when a packet needs one, share their receives, and stay until another needs their place. */
final class Connections implements CompletionHandler, AutoCloseable {
    private static final int MAX_CONNECTIONS = 256;
    private static final int MAX_FOR_A_STATION = 4;
    private static final int RECEIVES = 64;

    /** When all places are taken, one that has been idle for this long gives way. */
    private static final long IDLE_NANOS = TimeUnit.SECONDS.toNanos(60);

    private static final long RETRY_NANOS = TimeUnit.SECONDS.toNanos(1);
    private static final int LONGEST_RETRY = 10;

    /** After so many in a row, a station counts as one without connected mode. A host remembers "too big" for minutes. */
    private static final int FAILURES_TO_FALL_BACK = 3;

    /**
     * Few retries, because the frames in flight hold slots that all neighbours share. The host sees only lost packets: the next one makes a new
     * connection.
     */
    private static final ConnectParameters PARAMETERS = ConnectParameters.defaults()
            .withReadDepths(0, 0)
            .withTimeout(Duration.ofSeconds(2))
            .withRetries(4, 7);

    final Receives receives;
    private final Link link;
    private final QueuePairOptions options;
    private final Service firstService;
    private final Map<Acceptor, Service> acceptors = new HashMap<>();
    private final Set<Connection> all = new LinkedHashSet<>();

    /** Left to close later. Until then they keep the link's queues open. */
    private final List<QueuePair> closing = new ArrayList<>();

    Connections(Link link) throws RdmaException {
        this.link = link;
        receives = new Receives(link, RECEIVES, Packet.FRAME_HEADER + link.mtu);
        SharedReceiveQueue shared = link.owned.add(link.domain.createSharedReceiveQueue(RECEIVES, 1));
        receives.postAllOn(shared.receiveQueue());
        options = QueuePairOptions.reliable(link.sent)
                .withReceiveCompletions(receives.completions)
                .withSharedReceives(shared)
                .withDepths(Connection.WINDOW, 1)
                .withSegments(1, 1)
                .withInlineSize(0)
                .withEvents(link.events);
        firstService = link.device.capabilities().supports(Feature.SERVICE_IDS) ? Service.STANDARD : Service.PORT;
        for (Service service : EnumSet.range(firstService, Service.PORT)) {
            AcceptorOptions plain = AcceptorOptions.defaults().withEvents(link.events);
            acceptors.put(
                    link.owned.add(link.device
                            .connectionManager()
                            .listen(
                                    link.plan.portOn(link.plan.gid()),
                                    service == Service.PORT
                                            ? plain
                                            : plain.withServiceId(service.firstId
                                                    + link.own.address().queuePair()))),
                    service);
        }
    }

    /** Starts to connect, if it is time to. Returns whether a connection is worth waiting for. */
    boolean want(Station station) {
        if (station.connects && station.attempt == null && link.now - station.retryAt >= 0) {
            connect(station, firstService);
        }
        return station.connects && station.failures < FAILURES_TO_FALL_BACK;
    }

    private void connect(Station station, Service service) {
        Connection connection = open(station.address, service, true);
        if (connection == null) {
            onFailed(station);
            return;
        }
        station.attempt = connection;
        ConnectParameters parameters = PARAMETERS.withPrivateData(Offer.of(link).toBytes());
        link.device
                .connectionManager()
                .startConnect(
                        connection.queuePair,
                        link.plan.portOn(station.address.gid()),
                        service == Service.PORT
                                ? parameters
                                : parameters.withServiceId(service.firstId + station.address.queuePair()));
    }

    private @Nullable Connection open(HardwareAddress peer, Service service, boolean isOurs) {
        try {
            if (all.size() < MAX_CONNECTIONS || closeLongestIdle()) {
                Connection connection = new Connection(link, peer, service, isOurs, options);
                all.add(connection);
                connection.station.connections.add(connection);
                return connection;
            }
        } catch (RdmaException | LimitExceededException e) {
            Log.warn("IPoIB cannot connect with " + peer.gid() + ": " + e.getMessage());
        }
        return null;
    }

    /** Returns whether that has made room. */
    private boolean closeLongestIdle() {
        Optional<Connection> idle = all.stream()
                .filter(one -> !one.hasEnded && one.inFlight == 0 && link.now - one.activeAt > IDLE_NANOS)
                .max(Comparator.comparingLong(one -> link.now - one.activeAt));
        idle.ifPresent(connection -> {
            end(connection);
            remove(connection);
        });
        return idle.isPresent();
    }

    private void onFailed(Station station) {
        station.failures = Math.min(station.failures + 1, LONGEST_RETRY);
        retryLater(station);
    }

    private void retryLater(Station station) {
        link.tally.increment(Count.CONNECTIONS_FAILED);
        station.isAnswering = false;
        station.retryAt = link.now + Math.max(1, station.failures) * RETRY_NANOS;
    }

    void onEvent(Event event) {
        switch (event) {
            case Event.ConnectRequested(ConnectRequest request) ->
                Optional.ofNullable(acceptors.get(request.acceptor()))
                        .ifPresent(service -> onRequest(request, service));
            case Event.Connected(QueuePair queuePair, PeerInfo peer) ->
                find(queuePair).ifPresent(connection -> onConnected(connection, peer));
            case Event.ConnectFailed(QueuePair queuePair, Failure failure) ->
                find(queuePair).ifPresent(connection -> onConnectFailed(connection, failure));
            case Event.Disconnected(QueuePair queuePair, Failure _) ->
                find(queuePair).ifPresent(this::end);
            default -> {}
        }
    }

    private Optional<Connection> find(QueuePair queuePair) {
        // The links of a device share their events.
        return queuePair.attachment() instanceof Connection connection
                        && all.contains(connection)
                        && !connection.hasEnded
                ? Optional.of(connection)
                : Optional.empty();
    }

    private void onRequest(ConnectRequest request, Service service) {
        Ip host = Ip.of(request.peer().address().getAddress());
        Offer offer = Offer.parse(request.peer().privateData());
        Connection connection = null;
        if (offer == null || !link.plan.admits(host)) {
            link.tally.increment(offer == null ? Count.DROPPED_MALFORMED : Count.DROPPED_NOT_ADMITTED);
        } else {
            HardwareAddress peer = new HardwareAddress(offer.queuePair(), host);
            connection = service == Service.LINUX || yieldsTo(peer) ? open(peer, service, false) : null;
        }
        if (connection == null) {
            request.reject(Offer.of(link).toBytes());
            return;
        }
        Station station = connection.station;
        station.retryAt = service == Service.LINUX ? station.retryAt : link.now + RETRY_NANOS;
        request.startAccept(
                connection.queuePair, PARAMETERS.withPrivateData(Offer.of(link).toBytes()));
        if (station.connections.size() > MAX_FOR_A_STATION) {
            end(station.connections.getFirst());
        }
    }

    /** Of two requests that cross, the one to the smaller address is accepted (RFC 4755, 3.3). */
    private boolean yieldsTo(HardwareAddress peer) {
        Station station = link.stations.get(peer);
        if (station == null || station.attempt == null) {
            return true;
        }
        link.tally.increment(Count.REQUESTS_CROSSED);
        boolean yields = link.own.address().compareTo(peer) < 0;
        if (yields) {
            end(station.attempt);
        }
        return yields;
    }

    private void onConnected(Connection connection, PeerInfo peer) {
        Station station = connection.station;
        Offer offer = Offer.parse(peer.privateData());
        // A port, unlike a service ID, also leads to the interface that took the station's place.
        if (offer == null || offer.queuePair() != station.address.queuePair()) {
            end(connection);
            onFailed(station);
            return;
        }
        connection.mtu = offer.receiveSize() - Packet.FRAME_HEADER;
        connection.isEstablished = true;
        link.tally.increment(connection.isOurs ? Count.CONNECTIONS_MADE : Count.CONNECTIONS_ACCEPTED);
        link.tally.increment(Count.CONNECTIONS_OPEN);
        station.attempt = connection.isOurs ? null : station.attempt;
        if (connection.maySend()) {
            station.sender = connection;
            station.failures = 0;
            link.backlog.resume(station.held);
        }
    }

    private void onConnectFailed(Connection connection, Failure failure) {
        end(connection);
        if (connection.isOurs && failure.reason() == Reason.REFUSED && connection.service != Service.PORT) {
            connect(connection.station, connection.service == Service.STANDARD ? Service.LINUX : Service.PORT);
        } else if (connection.isOurs && failure.reason() == Reason.UNREACHABLE && !connection.station.isAnswering) {
            // A station that is paused or cut off has not lost its connected mode.
            retryLater(connection.station);
        } else if (connection.isOurs) {
            onFailed(connection.station);
        }
    }

    /** It is closed once its flushed frames have given their slots back. */
    private void end(Connection connection) {
        Station station = connection.station;
        connection.hasEnded = true;
        connection.queuePair.disconnect();
        link.tally.add(Count.CONNECTIONS_OPEN, connection.isEstablished ? -1 : 0);
        station.attempt = connection.equals(station.attempt) ? null : station.attempt;
        station.connections.remove(connection);
        station.sender = station.connections.reversed().stream()
                .filter(Connection::maySend)
                .findFirst()
                .orElse(null);
    }

    private void remove(Connection connection) {
        all.remove(connection);
        connection.queuePair.sendQueue().handOver();
        connection.queuePair.closeLater();
        closing.add(connection.queuePair);
        connection.station.release();
    }

    void onTick() {
        closing.removeIf(QueuePair::isClosed);
        for (Connection connection : List.copyOf(all)) {
            if (connection.hasEnded && connection.inFlight == 0) {
                remove(connection);
            }
        }
        for (Station station : link.stations.values()) {
            if (!station.held.isEmpty() && !want(station)) {
                link.backlog.resume(station.held);
            }
        }
    }

    @Override
    public void onCompletion(QueuePair queuePair, long at, Opcode opcode, Status status, long length, int immediate) {
        try {
            if (status == Status.SUCCESS && queuePair.attachment() instanceof Connection connection) {
                connection.activeAt = link.now;
                HardwareAddress from = connection.station.address;
                link.ingress.take(receives.memory, at, (int) length, from.gid(), from.queuePair());
            }
        } finally {
            receives.post(at);
        }
    }

    void handOver() {
        receives.handOver();
        all.forEach(connection -> connection.queuePair.sendQueue().handOver());
    }

    @Override
    public void close() {
        all.forEach(connection -> connection.queuePair.close());
        closing.forEach(QueuePair::close);
    }
}
