package dev.verbena.internal.connection;

import dev.verbena.Device;
import dev.verbena.Limit;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.WaitSet;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.Set;

/** The active side of connection setup: connects to a peer, and tries again with growing pauses while the failure may pass. */
public final class Connector {
    private static final Duration FIRST_RETRY = Duration.ofMillis(10);
    private static final Duration LONGEST_RETRY = Duration.ofSeconds(1);

    /** The failures of a connect that a restart of the server, or a break in the network, causes. */
    private static final Set<Reason> TRANSIENT =
            Set.of(Reason.REFUSED, Reason.UNREACHABLE, Reason.CONNECTION_LOST, Reason.DISCONNECTED);

    private Connector() {}

    public static Session connect(OpenConnections connections, InetSocketAddress peer, ConnectionSettings settings)
            throws RdmaException {
        Device device = connections.device;
        settings.check(
                device,
                settings.parameters.serviceId().isPresent()
                        ? Limit.SERVICE_ID_PRIVATE_DATA
                        : Limit.CONNECT_PRIVATE_DATA);
        long lastTry = device.deadlineAfter(settings.connectRetry);
        for (long pause = FIRST_RETRY.toNanos(); ; pause = Math.min(2 * pause, LONGEST_RETRY.toNanos())) {
            try {
                return connectOnce(connections, peer, settings);
            } catch (RdmaException e) {
                long left = lastTry - device.nanoTime();
                if (left <= 0 || !TRANSIENT.contains(e.reason())) {
                    throw e;
                }
                if (new WaitSet(device).await(device::isClosed, device.nanoTime() + Math.min(pause, left))) {
                    throw new RdmaException(Reason.CLOSED, device + " is closed");
                }
            }
        }
    }

    private static Session connectOnce(OpenConnections connections, InetSocketAddress peer, ConnectionSettings settings)
            throws RdmaException {
        Device device = connections.device;
        Endpoint endpoint = Endpoint.open(connections, settings, device.createEventQueue());
        try {
            Session session = new Session(
                    endpoint, device.connectionManager().connect(endpoint.queuePair, peer, endpoint.wireParameters()));
            KeepAlive keepAlive = endpoint.keepAlive;
            if (keepAlive != null) {
                session.run("connect to", keepAlive::onConnected);
            }
            return session.leaveToCaller();
        } catch (RdmaException | RuntimeException e) {
            endpoint.close();
            throw e;
        }
    }
}
