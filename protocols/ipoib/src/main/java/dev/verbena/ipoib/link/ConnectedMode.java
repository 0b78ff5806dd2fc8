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
import dev.verbena.ipoib.link.RcConnection.Service;
import dev.verbena.ipoib.wire.HardwareAddress;
import dev.verbena.ipoib.wire.IpAddress;
import dev.verbena.ipoib.wire.IpPacket;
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

/**
 * Connected mode (RFC 4755). Connections are made when a packet needs one, share a receive queue, and stay until the limit on
 * connections evicts them.
 */
final class ConnectedMode implements CompletionHandler, AutoCloseable {
    private static final int MAX_CONNECTIONS = 256;
    private static final int MAX_PER_REMOTE = 4;
    private static final int RECEIVES = 64;

    /** At the limit on connections, one that has been idle for this long is evicted. */
    private static final long IDLE_NANOS = TimeUnit.SECONDS.toNanos(60);

    private static final long RETRY_NANOS = TimeUnit.SECONDS.toNanos(1);
    private static final int LONGEST_RETRY = 10;

    /**
     * After this many failed connects in a row, a remote interface is treated as lacking connected mode. A host remembers "too big"
     * for minutes.
     */
    private static final int FAILURES_TO_FALL_BACK = 3;

    /**
     * Few retries, because the frames in flight hold slots that all neighbours share. The host sees only lost packets: the next one makes a new
     * connection.
     */
    private static final ConnectParameters PARAMETERS = ConnectParameters.defaults()
            .withReadDepths(0, 0)
            .withTimeout(Duration.ofSeconds(2))
            .withRetries(4, 7);

    final ReceiveRing receives;
    private final LinkEngine link;
    private final QueuePairOptions options;
    private final Service firstService;
    private final Map<Acceptor, Service> acceptors = new HashMap<>();
    private final Set<RcConnection> all = new LinkedHashSet<>();

    /** Left to close later. Until then they keep the link's queues open. */
    private final List<QueuePair> closing = new ArrayList<>();

    ConnectedMode(LinkEngine link) throws RdmaException {
        this.link = link;
        receives = new ReceiveRing(link, RECEIVES, IpPacket.FRAME_HEADER + link.mtu);
        SharedReceiveQueue shared = link.owned.add(link.domain.createSharedReceiveQueue(RECEIVES, 1));
        receives.postAllOn(shared.receiveQueue());
        options = QueuePairOptions.reliable(link.sendCompletions)
                .withReceiveCompletions(receives.completions)
                .withSharedReceives(shared)
                .withDepths(RcConnection.WINDOW, 1)
                .withSegments(1, 1)
                .withInlineSize(0)
                .withEvents(link.events);
        firstService = link.device.capabilities().supports(Feature.SERVICE_IDS) ? Service.STANDARD : Service.PORT;
        for (Service service : EnumSet.range(firstService, Service.PORT)) {
            AcceptorOptions plain = AcceptorOptions.defaults().withEvents(link.events);
            acceptors.put(
                    link.owned.add(link.cm.listen(
                            link.config.portOn(link.config.gid()),
                            service == Service.PORT ? plain : plain.withServiceId(service.firstId + link.ud.number))),
                    service);
        }
    }

    /** Starts to connect, if it is time to. Returns whether a connection is worth waiting for. */
    boolean ensureConnecting(RemoteInterface remote) {
        if (remote.supportsConnectedMode && remote.attempt == null && link.now - remote.retryAt >= 0) {
            connect(remote, firstService);
        }
        return remote.supportsConnectedMode && remote.failures < FAILURES_TO_FALL_BACK;
    }

    private void connect(RemoteInterface remote, Service service) {
        RcConnection connection = open(remote.address, service, true);
        if (connection == null) {
            onFailed(remote);
            return;
        }
        remote.attempt = connection;
        ConnectParameters parameters = PARAMETERS.withPrivateData(link.privateData);
        link.cm.startConnect(
                connection.queuePair,
                link.config.portOn(remote.address.gid()),
                service == Service.PORT
                        ? parameters
                        : parameters.withServiceId(service.firstId + remote.address.queuePair()));
    }

    private @Nullable RcConnection open(HardwareAddress peer, Service service, boolean isOurs) {
        try {
            if (all.size() < MAX_CONNECTIONS || closeLongestIdle()) {
                RcConnection connection = new RcConnection(link, peer, service, isOurs, options);
                all.add(connection);
                connection.remote.connections.add(connection);
                return connection;
            }
        } catch (RdmaException | LimitExceededException e) {
            Log.warn("IPoIB cannot connect with " + peer.gid() + ": " + e.getMessage());
        }
        return null;
    }

    /** Returns whether that has made room. */
    private boolean closeLongestIdle() {
        Optional<RcConnection> idle = all.stream()
                .filter(one -> !one.hasEnded && one.inFlight == 0 && link.now - one.activeAt > IDLE_NANOS)
                .max(Comparator.comparingLong(one -> link.now - one.activeAt));
        idle.ifPresent(connection -> {
            end(connection);
            remove(connection);
        });
        return idle.isPresent();
    }

    private void onFailed(RemoteInterface remote) {
        remote.failures = Math.min(remote.failures + 1, LONGEST_RETRY);
        retryLater(remote);
    }

    private void retryLater(RemoteInterface remote) {
        link.count(LinkCounter.CONNECTIONS_FAILED);
        remote.isAnswering = false;
        remote.retryAt = link.now + Math.max(1, remote.failures) * RETRY_NANOS;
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

    private Optional<RcConnection> find(QueuePair queuePair) {
        // The links of a device share their events.
        return queuePair.attachment() instanceof RcConnection connection
                        && all.contains(connection)
                        && !connection.hasEnded
                ? Optional.of(connection)
                : Optional.empty();
    }

    private void onRequest(ConnectRequest request, Service service) {
        IpAddress host = IpAddress.of(request.peer().address().getAddress());
        CmPrivateData privateData = CmPrivateData.parse(request.peer().privateData());
        RcConnection connection = null;
        if (privateData == null || !link.config.admits(host)) {
            link.count(privateData == null ? LinkCounter.DROPPED_MALFORMED : LinkCounter.DROPPED_NOT_ADMITTED);
        } else {
            HardwareAddress peer = new HardwareAddress(privateData.udQpn(), host);
            connection = service == Service.LINUX || yieldsTo(peer) ? open(peer, service, false) : null;
        }
        if (connection == null) {
            request.reject(link.privateData);
            return;
        }
        RemoteInterface remote = connection.remote;
        remote.retryAt = service == Service.LINUX ? remote.retryAt : link.now + RETRY_NANOS;
        request.startAccept(connection.queuePair, PARAMETERS.withPrivateData(link.privateData));
        if (remote.connections.size() > MAX_PER_REMOTE) {
            end(remote.connections.getFirst());
        }
    }

    /** Of two requests that cross, the one to the smaller address is accepted (RFC 4755, 3.3). */
    private boolean yieldsTo(HardwareAddress peer) {
        RemoteInterface remote = link.remotes.get(peer);
        if (remote == null || remote.attempt == null) {
            return true;
        }
        link.count(LinkCounter.REQUESTS_CROSSED);
        boolean yields = link.localAddress.address().compareTo(peer) < 0;
        if (yields) {
            end(remote.attempt);
        }
        return yields;
    }

    private void onConnected(RcConnection connection, PeerInfo peer) {
        RemoteInterface remote = connection.remote;
        CmPrivateData privateData = CmPrivateData.parse(peer.privateData());
        // A port, unlike a service ID, also leads to the interface that replaced the remote one.
        if (privateData == null || privateData.udQpn() != remote.address.queuePair()) {
            end(connection);
            onFailed(remote);
            return;
        }
        connection.mtu = privateData.receiveMtu() - IpPacket.FRAME_HEADER;
        connection.isEstablished = true;
        link.count(connection.isActiveSide ? LinkCounter.CONNECTIONS_MADE : LinkCounter.CONNECTIONS_ACCEPTED);
        link.count(LinkCounter.CONNECTIONS_OPEN);
        remote.attempt = connection.isActiveSide ? null : remote.attempt;
        if (connection.maySend()) {
            remote.sender = connection;
            remote.failures = 0;
            link.pending.resume(remote.held);
        }
    }

    private void onConnectFailed(RcConnection connection, Failure failure) {
        end(connection);
        if (!connection.isActiveSide) {
            return;
        }
        if (failure.reason() == Reason.REFUSED && connection.service != Service.PORT) {
            connect(connection.remote, connection.service == Service.STANDARD ? Service.LINUX : Service.PORT);
        } else if (failure.reason() == Reason.UNREACHABLE && !connection.remote.isAnswering) {
            // A remote interface that is paused or cut off has not lost its connected mode.
            retryLater(connection.remote);
        } else {
            onFailed(connection.remote);
        }
    }

    /** The queue pair is closed once its flushed Sends have released their buffers. */
    private void end(RcConnection connection) {
        RemoteInterface remote = connection.remote;
        connection.hasEnded = true;
        connection.queuePair.disconnect();
        link.count(LinkCounter.CONNECTIONS_OPEN, connection.isEstablished ? -1 : 0);
        remote.attempt = connection.equals(remote.attempt) ? null : remote.attempt;
        remote.connections.remove(connection);
        remote.sender = remote.connections.reversed().stream()
                .filter(RcConnection::maySend)
                .findFirst()
                .orElse(null);
    }

    private void remove(RcConnection connection) {
        all.remove(connection);
        connection.queuePair.sendQueue().handOver();
        connection.queuePair.closeLater();
        closing.add(connection.queuePair);
        connection.remote.release();
    }

    void onTick() {
        closing.removeIf(QueuePair::isClosed);
        for (RcConnection connection : List.copyOf(all)) {
            if (connection.hasEnded && connection.inFlight == 0) {
                remove(connection);
            }
        }
        for (RemoteInterface remote : link.remotes.values()) {
            if (!remote.held.isEmpty() && !ensureConnecting(remote)) {
                link.pending.resume(remote.held);
            }
        }
    }

    @Override
    public void onCompletion(QueuePair queuePair, long at, Opcode opcode, Status status, long length, int immediate) {
        try {
            if (status == Status.SUCCESS && queuePair.attachment() instanceof RcConnection connection) {
                connection.activeAt = link.now;
                HardwareAddress from = connection.remote.address;
                link.receive.take(receives.memory, at, (int) length, from.gid(), from.queuePair());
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
