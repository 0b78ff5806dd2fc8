package dev.verbena;

import java.net.InetSocketAddress;

/**
 * What a {@link ConnectRequest} came from, as the operating system sees it. A server needs this to learn which user a peer
 * on its own machine is. More kinds may be added, so treat one that you do not know as {@link Unknown}.
 */
public interface Origin {
    /** The far end of the TCP connection between the two addresses of {@link PeerInfo}. */
    record TcpSocket() implements Origin {}

    /**
     * A UDP socket. The ports of {@link PeerInfo} only name services, and are not these.
     *
     * @param address the source of the request's datagram, to which the replies go
     * @param localAddress the socket of this device
     */
    record UdpSocket(InetSocketAddress address, InetSocketAddress localAddress) implements Origin {}

    /** A host of a simulated network, and so this process. */
    record Simulation() implements Origin {}

    /** Nothing that the system can name, as on an adapter. */
    record Unknown() implements Origin {}
}
