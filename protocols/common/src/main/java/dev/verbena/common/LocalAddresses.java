package dev.verbena.common;

import java.io.IOException;
import java.net.Inet6Address;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.NetworkInterface;
import java.nio.channels.DatagramChannel;

/** Tells this machine's addresses from those of other hosts. */
final class LocalAddresses {
    private static final int DISCARD_PORT = 9;

    private LocalAddresses() {}

    /** Returns whether a peer that has reached {@code local} is on this machine. */
    static boolean contains(InetAddress peer, InetAddress local) throws IOException {
        if (peer.isLoopbackAddress() || peer.equals(local)) {
            return true;
        }
        if (peer instanceof Inet6Address scoped && scoped.isLinkLocalAddress() && scoped.getScopeId() != 0) {
            // Another host may have the address that this machine has on another link.
            NetworkInterface link = NetworkInterface.getByIndex(scoped.getScopeId());
            return link != null && link.inetAddresses().anyMatch(peer::equals);
        }
        return NetworkInterface.getByInetAddress(peer) != null || isOwnSource(peer);
    }

    /** An IPv4 route of the type "local" gives addresses that no interface has. Connecting a UDP socket sends nothing. */
    private static boolean isOwnSource(InetAddress peer) throws IOException {
        try (DatagramChannel probe = DatagramChannel.open()) {
            probe.bind(null);
            try {
                probe.connect(new InetSocketAddress(peer, DISCARD_PORT));
            } catch (IOException noRoute) {
                return false;
            }
            return ((InetSocketAddress) probe.getLocalAddress()).getAddress().equals(peer);
        }
    }
}
