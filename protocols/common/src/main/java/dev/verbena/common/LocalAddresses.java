package dev.verbena.common;

import java.io.IOException;
import java.net.Inet6Address;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.NetworkInterface;
import java.nio.channels.DatagramChannel;
import java.util.Optional;

/** Tells this machine's addresses from those of other hosts. */
public final class LocalAddresses {
    private static final int DISCARD_PORT = 9;

    private LocalAddresses() {}

    /** Returns whether a peer that has reached {@code local} is on this machine. */
    public static boolean contains(InetAddress peer, InetAddress local) throws IOException {
        if (peer.isLoopbackAddress() || peer.equals(local)) {
            return true;
        }
        if (peer instanceof Inet6Address scoped && scoped.isLinkLocalAddress() && scoped.getScopeId() != 0) {
            // Another host may have the address that this machine has on another link.
            NetworkInterface link = NetworkInterface.getByIndex(scoped.getScopeId());
            return link != null && link.inetAddresses().anyMatch(peer::equals);
        }
        // An IPv4 route of the type "local" gives addresses that no interface has.
        return NetworkInterface.getByInetAddress(peer) != null
                || sourceFor(new InetSocketAddress(peer, DISCARD_PORT)).equals(Optional.of(peer));
    }

    /** Returns the address that the route to a peer starts from, if there is a route. Connecting a UDP socket sends nothing. */
    public static Optional<InetAddress> sourceFor(InetSocketAddress peer) throws IOException {
        try (DatagramChannel probe = DatagramChannel.open()) {
            probe.bind(null);
            try {
                probe.connect(peer);
            } catch (IOException noRoute) {
                return Optional.empty();
            }
            return Optional.of(((InetSocketAddress) probe.getLocalAddress()).getAddress());
        }
    }
}
