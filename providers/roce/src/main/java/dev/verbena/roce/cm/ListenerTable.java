package dev.verbena.roce.cm;

import static java.nio.charset.StandardCharsets.US_ASCII;
import static java.util.Objects.requireNonNull;

import dev.verbena.AcceptorOptions;
import dev.verbena.Addresses;
import dev.verbena.PeerInfo;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.roce.port.PortDevice;
import dev.verbena.roce.wire.Packet;
import dev.verbena.soft.Counter;
import dev.verbena.soft.net.UdpAddress;
import dev.verbena.spi.AcceptorDriver;
import dev.verbena.spi.ConnectRequestDriver;
import java.net.InetSocketAddress;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** Handles each arriving REQ and SIDR_REQ: detects duplicates, checks the fields, and finds the listener for the service ID. */
public final class ListenerTable {
    private static final int FIRST_EPHEMERAL_PORT = 32_768;
    private static final int EPHEMERAL_PORTS = 28_000;
    private static final int TRANSPORT_RC = 0;

    private final PortDevice device;
    private final ConnectionManager manager;
    private final Map<ServiceKey, CmListener> listeners = new HashMap<>();
    private final Map<ConnectionManager.RemoteId, CmListener.Request> inProgress = new HashMap<>();
    private final TimeWait timeWait;
    private int portsGiven;

    ListenerTable(ConnectionManager manager) {
        this.manager = manager;
        device = manager.device;
        timeWait = new TimeWait(device.firstWorker());
        portsGiven = device.network().random().nextInt(EPHEMERAL_PORTS);
    }

    /**
     * Returns an ephemeral port. CM ports only name services and tell connections apart in logs; they are not the system's
     * ports.
     */
    synchronized int nextPort() {
        portsGiven = (portsGiven + 1) % EPHEMERAL_PORTS;
        return FIRST_EPHEMERAL_PORT + portsGiven;
    }

    public AcceptorDriver listen(
            InetSocketAddress wanted, AcceptorOptions options, Consumer<ConnectRequestDriver> requests)
            throws RdmaException {
        boolean datagrams = options.isForDatagrams();
        boolean picks = wanted.getPort() == 0 && options.serviceId().isEmpty();
        for (int tries = picks ? EPHEMERAL_PORTS : 1; tries > 0; tries--) {
            int port = picks ? nextPort() : wanted.getPort();
            ServiceKey name =
                    new ServiceKey(options.serviceId().orElse(IpCmHeader.serviceId(port, datagrams)), datagrams);
            if (!listeners.containsKey(name)) {
                InetSocketAddress local = new InetSocketAddress(wanted.getAddress(), port);
                CmListener listener =
                        new CmListener(device.firstWorker(), local, options, requests, () -> listeners.remove(name));
                listeners.put(name, listener);
                return listener;
            }
        }
        String what = options.serviceId().isPresent()
                ? "service ID 0x" + Long.toHexString(options.serviceId().getAsLong())
                : Addresses.format(wanted);
        throw new RdmaException(
                Reason.ADDRESS_UNAVAILABLE,
                "cannot listen on " + what + ": this device listens there already; use another");
    }

    /** {@code peer} is where replies go. */
    void onRequest(Mad request, UdpAddress peer) {
        boolean sidr = request.type == Mad.Type.SIDR_REQ;
        // A SIDR_REQ has no CA GUID.
        long sender = sidr ? request.transactionId() : request.getLong(CmField.REQ_LOCAL_CA_GUID);
        ConnectionManager.RemoteId key =
                new ConnectionManager.RemoteId(peer.host(), sender, request.get(CmField.LOCAL_COMM_ID));
        CmListener.Request known = inProgress.get(key);
        if (known != null || timeWait.has(key)) {
            device.count(Counter.DROPPED_DUPLICATES, 1);
            if (known != null) {
                known.onDuplicate();
            } else {
                timeWait.answerTo(key).ifPresent(answer -> manager.send(peer, answer));
            }
            return;
        }
        CmListener listener = listeners.get(new ServiceKey(request.getLong(CmField.SERVICE_ID), sidr));
        PeerInfo requested = listener == null ? null : describe(request, peer, listener);
        Mad rejection =
                sidr ? checkSidrReq(request, listener, requested) : checkReq(request, peer, listener, requested);
        if (rejection != null) {
            device.count(Counter.DROPPED_REQUESTS, 1);
            manager.send(peer, rejection);
            if (!sidr) {
                // The remote QP may connect again, and a late duplicate of this REQ would then make that connection
                // look stale.
                timeWait.add(key, rejection);
            }
            return;
        }
        CmListener.Arrival arrival =
                new CmListener.Arrival(request, peer, key, requireNonNull(listener), requireNonNull(requested));
        CmListener.Request fresh = sidr ? new IncomingSidrRequest(manager, arrival) : new PassiveSide(manager, arrival);
        inProgress.put(key, fresh);
        arrival.listener().offer(fresh);
    }

    /** Returns null if the request's IP CM header is wrong. */
    private @Nullable PeerInfo describe(Mad request, UdpAddress peer, CmListener listener) {
        byte[] data = request.privateData();
        int port = listener.rawServiceId ? 0 : IpCmHeader.sourcePort(data, peer, device.port.address());
        boolean connects = request.type == Mad.Type.REQ;
        return port < 0
                ? null
                : new PeerInfo(
                        listener.localAddress(),
                        new InetSocketAddress(peer.host(), port),
                        Arrays.copyOfRange(data, listener.rawServiceId ? 0 : IpCmHeader.BYTES, data.length),
                        connects ? Math.min(request.get(CmField.REQ_INITIATOR_DEPTH), PortDevice.MAX_READ_DEPTH) : 0,
                        connects
                                ? Math.min(request.get(CmField.REQ_RESPONDER_RESOURCES), PortDevice.MAX_READ_DEPTH)
                                : 0);
    }

    private static @Nullable Mad checkSidrReq(
            Mad request, @Nullable CmListener listener, @Nullable PeerInfo requested) {
        if (listener == null || !Packet.isDefaultPartition(request.get(CmField.SIDR_REQ_PARTITION_KEY))) {
            return IncomingSidrRequest.sidrRep(request, IncomingSidrRequest.STATUS_UNSUPPORTED);
        }
        return requested == null ? IncomingSidrRequest.sidrRep(request, IncomingSidrRequest.STATUS_REJECT) : null;
    }

    private @Nullable Mad checkReq(
            Mad request, UdpAddress peer, @Nullable CmListener listener, @Nullable PeerInfo requested) {
        int largest = CmField.codeOfMtu(device.port.mtu());
        int mtu = request.get(CmField.REQ_PATH_MTU);
        if (listener == null) {
            return RejReason.newRej(request, RejReason.INVALID_SERVICE_ID);
        }
        if (request.get(CmField.REQ_TRANSPORT_SERVICE_TYPE) != TRANSPORT_RC) {
            return RejReason.newRej(request, RejReason.INVALID_TRANSPORT_TYPE);
        }
        if (!request.hasGid(CmField.REQ_PRIMARY_LOCAL_PORT_GID, peer)
                || !request.hasGid(CmField.REQ_PRIMARY_REMOTE_PORT_GID, device.port.address())
                || !Packet.isDefaultPartition(request.get(CmField.REQ_PARTITION_KEY))) {
            return RejReason.newRej(request, RejReason.INVALID_GID);
        }
        if (mtu > 1 && mtu <= largest && manager.probes.isMissing(request, peer)) {
            largest = mtu - 1;
        }
        if (mtu < 1 || mtu > largest) {
            return RejReason.newRej(request, RejReason.INVALID_MTU)
                    .set(CmField.REJ_INFO_LENGTH, 1)
                    .set(CmField.REJ_ARI_MTU, largest);
        }
        if (requested == null) {
            return RejReason.newRej(request, RejReason.CONSUMER_REJECT)
                    .setPrivateData("the IP header in the private data is wrong".getBytes(US_ASCII));
        }
        return manager.endIfStale(PassiveSide.remoteQpOf(request, peer))
                ? RejReason.newRej(request, RejReason.STALE_CONNECTION)
                : null;
    }

    /** Handles a REJ from a peer that gave up before it had this side's communication ID. Returns false if no request matches. */
    boolean onEarlyRej(Mad rej, UdpAddress from) {
        ConnectionManager.RemoteId key = new ConnectionManager.RemoteId(
                from.host(), rej.getLong(CmField.REJ_ARI_CA_GUID), rej.get(CmField.LOCAL_COMM_ID));
        if (rej.get(CmField.REJ_REASON) != RejReason.TIMEOUT) {
            return false;
        }
        if (inProgress.get(key) instanceof PassiveSide side) {
            side.runOnWorker(() -> side.onMessage(rej));
            return true;
        }
        if (!timeWait.has(key)) {
            // The REJ may have overtaken its REQ.
            timeWait.add(key, null);
        }
        return false;
    }

    void onDone(ConnectionManager.RemoteId key, @Nullable Mad answer) {
        inProgress.remove(key);
        timeWait.add(key, answer);
    }

    private record ServiceKey(long serviceId, boolean datagrams) {}
}
