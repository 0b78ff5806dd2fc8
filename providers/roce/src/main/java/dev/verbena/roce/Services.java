package dev.verbena.roce;

import static java.nio.charset.StandardCharsets.US_ASCII;
import static java.util.Objects.requireNonNull;

import dev.verbena.AcceptorOptions;
import dev.verbena.Addresses;
import dev.verbena.PeerInfo;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.soft.Counter;
import dev.verbena.soft.net.UdpAddress;
import dev.verbena.spi.ConnectRequestDriver;
import java.net.InetSocketAddress;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** Takes requests in: finds their listener, and tells a new one from a copy of one that is under way or done. */
final class Services {
    private static final int FIRST_FREE_PORT = 32_768;
    private static final int FREE_PORTS = 28_000;
    private static final int RELIABLE_CONNECTION = 0;

    private final RoceDevice device;
    private final Map<Name, Service> listeners = new HashMap<>();
    private final Map<Manager.Key, Service.Request> current = new HashMap<>();
    private final TimeWait done;
    private int portsGiven;

    Services(RoceDevice device) {
        this.device = device;
        done = new TimeWait(device.engine());
        portsGiven = device.network().random().nextInt(FREE_PORTS);
    }

    /** Ports only name services, and tell connections apart in logs. They are not the system's. */
    int nextPort() {
        portsGiven = (portsGiven + 1) % FREE_PORTS;
        return FIRST_FREE_PORT + portsGiven;
    }

    Service listen(InetSocketAddress wanted, AcceptorOptions options, Consumer<ConnectRequestDriver> requests)
            throws RdmaException {
        boolean datagrams = options.isForDatagrams();
        boolean picks = wanted.getPort() == 0 && options.serviceId().isEmpty();
        for (int tries = picks ? FREE_PORTS : 1; tries > 0; tries--) {
            int port = picks ? nextPort() : wanted.getPort();
            Name name = new Name(options.serviceId().orElse(ServiceAddress.serviceId(port, datagrams)), datagrams);
            if (!listeners.containsKey(name)) {
                InetSocketAddress local = new InetSocketAddress(wanted.getAddress(), port);
                Service service = new Service(device.engine(), local, options, requests, () -> listeners.remove(name));
                listeners.put(name, service);
                return service;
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
        boolean lookup = request.type == Mad.Type.SIDR_REQ;
        // A SIDR REQ has no GUID.
        long sender = lookup ? request.transaction() : request.getLong(Field.REQ_GUID);
        Manager.Key key = new Manager.Key(peer.host(), sender, request.get(Field.SENDER_ID));
        Service.Request known = current.get(key);
        if (known != null || done.has(key)) {
            device.count(Counter.DROPPED_DUPLICATES, 1);
            if (known != null) {
                known.onRepeated();
            } else {
                done.answerTo(key).ifPresent(answer -> device.manager.send(peer, answer));
            }
            return;
        }
        Service service = listeners.get(new Name(request.getLong(Field.SERVICE_ID), lookup));
        PeerInfo asking = service == null ? null : describe(request, peer, service);
        Mad refusal = lookup ? checkLookup(request, service, asking) : checkConnect(request, peer, service, asking);
        if (refusal != null) {
            device.count(Counter.DROPPED_REQUESTS, 1);
            device.manager.send(peer, refusal);
            if (!lookup) {
                // Its queue pair may connect again, and a late copy would then make that connection look stale.
                done.add(key, refusal);
            }
            return;
        }
        requireNonNull(service);
        requireNonNull(asking);
        Service.Request fresh = lookup
                ? new LookupRequest(device, peer, request, key, service, asking)
                : new PassiveSide(device, peer, request, key, service, asking);
        current.put(key, fresh);
        service.offer(fresh);
    }

    /** Returns null if the request's header is wrong. */
    private @Nullable PeerInfo describe(Mad request, UdpAddress peer, Service service) {
        byte[] data = request.privateData();
        int port = service.raw ? 0 : ServiceAddress.sourcePort(data, peer, device.port.address());
        boolean connects = request.type == Mad.Type.REQ;
        return port < 0
                ? null
                : new PeerInfo(
                        service.localAddress(),
                        new InetSocketAddress(peer.host(), port),
                        Arrays.copyOfRange(data, service.raw ? 0 : ServiceAddress.BYTES, data.length),
                        connects ? Math.min(request.get(Field.REQ_OUTBOUND_READS), RoceDevice.MAX_READ_DEPTH) : 0,
                        connects ? Math.min(request.get(Field.REQ_INBOUND_READS), RoceDevice.MAX_READ_DEPTH) : 0);
    }

    private static @Nullable Mad checkLookup(Mad request, @Nullable Service service, @Nullable PeerInfo asking) {
        if (service == null || !Packet.isDefaultPartition(request.get(Field.SIDR_REQ_PARTITION))) {
            return LookupRequest.reply(request, LookupRequest.NO_LISTENER);
        }
        return asking == null ? LookupRequest.reply(request, LookupRequest.REJECTED) : null;
    }

    private @Nullable Mad checkConnect(
            Mad request, UdpAddress peer, @Nullable Service service, @Nullable PeerInfo asking) {
        int largest = Field.codeOfMtu(device.port.mtu());
        int mtu = request.get(Field.REQ_MTU);
        if (service == null) {
            return Rejection.of(request, Rejection.NO_LISTENER);
        }
        if (request.get(Field.REQ_TRANSPORT) != RELIABLE_CONNECTION) {
            return Rejection.of(request, Rejection.WRONG_TRANSPORT);
        }
        if (!request.hasGid(Field.REQ_SENDER_GID, peer)
                || !request.hasGid(Field.REQ_RECEIVER_GID, device.port.address())
                || !Packet.isDefaultPartition(request.get(Field.REQ_PARTITION))) {
            return Rejection.of(request, Rejection.WRONG_GID);
        }
        if (mtu > 1 && mtu <= largest && device.manager.probes.isMissing(request, peer)) {
            largest = mtu - 1;
        }
        if (mtu < 1 || mtu > largest) {
            return Rejection.of(request, Rejection.WRONG_MTU)
                    .set(Field.REJ_INFO_LENGTH, 1)
                    .set(Field.REJ_MTU, largest);
        }
        if (asking == null) {
            return Rejection.of(request, Rejection.BY_APPLICATION)
                    .setPrivateData("the IP header in the private data is wrong".getBytes(US_ASCII));
        }
        return device.manager.endIfStale(PassiveSide.queuePairOf(request, peer))
                ? Rejection.of(request, Rejection.STALE)
                : null;
    }

    /** Takes a REJ from a peer that gave up before it had our communication ID. Returns false if it matches nothing. */
    boolean onWithdrawn(Mad rejection, UdpAddress from) {
        Manager.Key key =
                new Manager.Key(from.host(), rejection.getLong(Field.REJ_GUID), rejection.get(Field.SENDER_ID));
        if (rejection.get(Field.REJ_REASON) != Rejection.TIMEOUT) {
            return false;
        }
        if (current.get(key) instanceof PassiveSide side) {
            side.onMessage(rejection);
            return true;
        }
        if (!done.has(key)) {
            // It may have overtaken its request.
            done.add(key, null);
        }
        return false;
    }

    void onDone(Manager.Key key, @Nullable Mad answer) {
        current.remove(key);
        done.add(key, answer);
    }

    private record Name(long serviceId, boolean datagrams) {}
}
