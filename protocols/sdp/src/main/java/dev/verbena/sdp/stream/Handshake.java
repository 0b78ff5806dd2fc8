package dev.verbena.sdp.stream;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import dev.verbena.Capabilities;
import dev.verbena.ConnectParameters;
import dev.verbena.ConnectRequest;
import dev.verbena.Feature;
import dev.verbena.Limit;
import dev.verbena.PeerInfo;
import dev.verbena.RdmaException;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ProtocolException;
import java.time.Duration;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/**
 * How a connection begins. Hello and HelloAck go in the private data, under SDP's own service ID where the device has those.
 * Where Hello does not fit there, they are the first messages. Guarded by its {@link SdpStream}'s lock.
 */
final class Handshake {
    private static final long SERVICE_IDS = 0x1_0000;

    final SdpQueuePair qp;
    InetSocketAddress local;
    InetSocketAddress peer;

    /** Whether the peer might listen without SDP's service ID, as one on an adapter does. */
    final boolean mayFallBack;

    private final boolean connects;
    private final boolean inMessages;
    private byte[] hello = new byte[0];
    private @Nullable HelloHeader peerHello;
    private boolean connected;

    /** Starts to connect. */
    Handshake(SdpStack stack, SdpStream stream, InetSocketAddress peer, Duration timeout, boolean fallsBack)
            throws RdmaException {
        Capabilities device = stack.device.capabilities();
        InetAddress from = stack.device.connectionManager().resolve(peer).localAddress();
        this.peer = peer;
        connects = true;
        mayFallBack = !fallsBack && device.supports(Feature.SERVICE_IDS);
        inMessages = !mayFallBack && device.limit(Limit.CONNECT_PRIVATE_DATA) < HelloHeader.HELLO_BYTES;
        local = new InetSocketAddress(from, stack.nextPort());
        hello = own(local.getPort()).toHello(from, peer.getAddress());
        qp = stack.createQueuePair(stream);
        ConnectParameters parameters = SdpQueuePair.parameters(stack.device)
                .withTimeout(timeout)
                .withPrivateData(inMessages ? new byte[0] : hello);
        start(() -> stack.device
                .connectionManager()
                .startConnect(
                        qp.queuePair,
                        peer,
                        mayFallBack ? parameters.withServiceId(serviceIdOf(peer.getPort())) : parameters));
    }

    /** Starts to accept. */
    Handshake(SdpStack stack, SdpStream stream, ConnectRequest request) throws IOException {
        byte[] offered = request.peer().privateData();
        local = request.peer().localAddress();
        peer = request.peer().address();
        connects = false;
        mayFallBack = false;
        inMessages = stack.device.capabilities().limit(Limit.CONNECT_PRIVATE_DATA) < HelloHeader.HELLO_BYTES
                && offered.length < HelloHeader.HELLO_BYTES
                && Arrays.equals(offered, new byte[offered.length]);
        if (!inMessages) {
            HelloHeader said = HelloHeader.decode(offered, Bsdh.HELLO);
            peerHello = said;
            // A request for a raw service ID has no port of its own.
            peer = peer.getPort() != 0 ? peer : new InetSocketAddress(peer.getAddress(), said.port());
        }
        qp = stack.createQueuePair(stream);
        start(() -> request.startAccept(
                qp.queuePair,
                SdpQueuePair.parameters(stack.device).withPrivateData(inMessages ? new byte[0] : own(0).toHelloAck())));
    }

    private void start(Runnable step) {
        try {
            step.run();
        } catch (RuntimeException e) {
            qp.disconnect();
            qp.freeMemory();
            throw e;
        }
    }

    static long serviceIdOf(int port) {
        return SERVICE_IDS + port;
    }

    private static HelloHeader own(int port) {
        return new HelloHeader(SdpQueuePair.RECEIVES, SdpQueuePair.SHORT, port);
    }

    void onConnected(PeerInfo info) throws ProtocolException {
        connected = true;
        local = mayFallBack ? local : info.localAddress();
        if (connects && inMessages) {
            send(hello);
        } else if (connects) {
            peerHello = HelloHeader.decode(info.privateData(), Bsdh.HELLO_ACK);
        }
    }

    /** Returns what the peer has said of itself, once the connection is established. */
    @Nullable
    HelloHeader advance() throws ProtocolException {
        if (connected && peerHello == null && !qp.received.isEmpty()) {
            SdpQueuePair.ReceivedMessage first = qp.received.removeFirst();
            peerHello = HelloHeader.decode(first.bytes().toArray(JAVA_BYTE), connects ? Bsdh.HELLO_ACK : Bsdh.HELLO);
            qp.postReceive(first.slot());
            if (!connects) {
                send(own(0).toHelloAck());
            }
        }
        qp.flush();
        return connected ? peerHello : null;
    }

    private void send(byte[] message) {
        qp.head().copyFrom(MemorySegment.ofArray(message));
        qp.send(message.length, 0, 0);
    }

    boolean isConnected() {
        return connected;
    }

    boolean connects() {
        return connects;
    }
}
