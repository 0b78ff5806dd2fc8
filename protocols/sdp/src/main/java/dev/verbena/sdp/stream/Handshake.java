package dev.verbena.sdp.stream;

import dev.verbena.ConnectParameters;
import dev.verbena.ConnectRequest;
import dev.verbena.Device;
import dev.verbena.Feature;
import dev.verbena.Limit;
import dev.verbena.PeerInfo;
import java.net.InetSocketAddress;
import java.net.ProtocolException;
import java.time.Duration;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/**
 * How a connection begins. Hello and HelloAck go in the private data, under SDP's own service ID where the device has those.
 * Where Hello does not fit there, they are the first messages. Guarded by its {@link SdpConnection}'s lock.
 */
final class Handshake {
    private static final long SERVICE_IDS = 0x1_0000;

    final InetSocketAddress peer;
    volatile InetSocketAddress local;
    boolean isConnected;

    /** Whether it asks for SDP's service ID. The peer might listen without that, as one on an adapter does. */
    boolean usesServiceId;

    private final Device device;
    private final ConnectParameters parameters;

    private final boolean connects;

    /** Null on the side that connects, and once it is accepted: it holds a kibibyte of the provider's handshake. */
    private @Nullable ConnectRequest request;

    /** This side's Hello or HelloAck. */
    private final byte[] greeting;

    private boolean inMessages;
    private @Nullable HelloHeader peerHello;

    /** Prepares to connect. */
    Handshake(Device device, InetSocketAddress local, InetSocketAddress peer, Duration timeout) {
        this.device = device;
        this.local = local;
        this.peer = peer;
        parameters = SdpQueuePair.parameters(device).withTimeout(timeout);
        connects = true;
        greeting = own(local.getPort()).toHello(local.getAddress(), peer.getAddress());
        usesServiceId = device.capabilities().supports(Feature.SERVICE_IDS);
    }

    /** Prepares to accept. */
    Handshake(Device device, ConnectRequest request) throws ProtocolException {
        this.device = device;
        this.request = request;
        connects = false;
        parameters = SdpQueuePair.parameters(device);
        greeting = own(0).toHelloAck();
        byte[] offered = request.peer().privateData();
        inMessages = lacksRoom()
                && offered.length < HelloHeader.HELLO_BYTES
                && Arrays.equals(offered, new byte[offered.length]);
        peerHello = inMessages ? null : HelloHeader.decode(offered, Bsdh.HELLO);
        local = request.peer().localAddress();
        InetSocketAddress from = request.peer().address();
        // A request for a raw service ID has no port of its own.
        peer = from.getPort() != 0 || peerHello == null
                ? from
                : new InetSocketAddress(from.getAddress(), peerHello.port());
    }

    static long serviceIdOf(int port) {
        return SERVICE_IDS + port;
    }

    private static HelloHeader own(int port) {
        return new HelloHeader(ReceiveSlots.COUNT, ReceiveSlots.SHORT, port);
    }

    private boolean lacksRoom() {
        return device.capabilities().limit(Limit.CONNECT_PRIVATE_DATA) < HelloHeader.HELLO_BYTES;
    }

    boolean connects() {
        return connects;
    }

    void start(SdpQueuePair qp) {
        inMessages |= connects() && !usesServiceId && lacksRoom();
        ConnectParameters all = inMessages ? parameters : parameters.withPrivateData(greeting);
        if (request != null) {
            request.startAccept(qp.endpoint.queuePair, all);
            request = null;
        } else {
            all = usesServiceId ? all.withServiceId(serviceIdOf(peer.getPort())) : all;
            device.connectionManager().startConnect(qp.endpoint.queuePair, peer, all);
        }
    }

    void onConnected(SdpQueuePair qp, PeerInfo info) throws ProtocolException {
        isConnected = true;
        if (!usesServiceId) {
            local = info.localAddress();
        }
        if (connects() && inMessages) {
            qp.sendGreeting(greeting);
        } else if (connects()) {
            peerHello = HelloHeader.decode(info.privateData(), Bsdh.HELLO_ACK);
        }
    }

    /** Returns what the peer has said of itself, once the connection is established. */
    @Nullable
    HelloHeader advance(SdpQueuePair qp) throws ProtocolException {
        if (isConnected && peerHello == null && !qp.received.isEmpty()) {
            Chunk first = qp.received.removeFirst();
            byte[] bytes = new byte[first.length()];
            first.memory.get(first.start, bytes);
            peerHello = HelloHeader.decode(bytes, connects() ? Bsdh.HELLO_ACK : Bsdh.HELLO);
            qp.slots.post(first);
            if (!connects()) {
                qp.sendGreeting(greeting);
            }
        }
        qp.flush();
        return isConnected ? peerHello : null;
    }
}
