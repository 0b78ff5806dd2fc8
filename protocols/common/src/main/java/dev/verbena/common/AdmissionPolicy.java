package dev.verbena.common;

import dev.verbena.ConnectRequest;
import dev.verbena.Origin;
import dev.verbena.PlainStream;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.NetworkInterface;
import java.nio.channels.DatagramChannel;
import java.nio.channels.SocketChannel;

/**
 * Decides an {@link Admission}.
 *
 * <p>An owner can be unknown in two ways. If the system has no means to tell, a list that holds the peer's address admits
 * it. If the system can tell and the look-up fails, that may be the peer's own doing, so such a list does not help.
 */
record AdmissionPolicy(AllowList allowed) {
    private static final int ROOT = 0;
    private static final int DISCARD_PORT = 9;

    Admission judge(SocketChannel socket) throws IOException {
        InetSocketAddress peer = (InetSocketAddress) socket.getRemoteAddress();
        InetSocketAddress local = (InetSocketAddress) socket.getLocalAddress();
        return judge(peer, local, () -> SocketOwners.ofTcp(peer, local, () -> TcpSockets.isReset(socket)));
    }

    Admission judge(PlainStream stream) {
        InetSocketAddress peer = stream.peerAddress();
        InetSocketAddress local = stream.localAddress();
        return judge(peer, local, () -> SocketOwners.ofTcp(peer, local, () -> false));
    }

    Admission judge(ConnectRequest request) {
        InetSocketAddress peer = request.peer().address();
        InetSocketAddress local = request.peer().localAddress();
        return switch (request.origin()) {
            case Origin.TcpSocket _ -> judge(peer, local, () -> SocketOwners.ofTcp(peer, local, () -> false));
            case Origin.UdpSocket udp ->
                judge(
                        peer,
                        local,
                        () -> SocketOwners.ofUdp(udp.address(), udp.localAddress())
                                .uid());
            case Origin.Simulation _ ->
                allowed.admits(peer.getAddress(), local.getAddress())
                        ? new Admission.Trusted()
                        : new Admission.Refused();
            default ->
                judge(peer, local, () -> {
                    throw new UnsupportedOperationException("this device does not tell which user a peer is");
                });
        };
    }

    private Admission judge(InetSocketAddress peer, InetSocketAddress local, OwnerLookup owner) {
        boolean listed = allowed.lists(peer.getAddress());
        try {
            if (!isOfThisMachine(peer.getAddress(), local.getAddress())) {
                return listed ? new Admission.Trusted() : new Admission.Refused();
            }
            return allowed.namesLoopback() ? new Admission.Trusted() : judge(owner.uid());
        } catch (UnsupportedOperationException noMeans) {
            return listed ? new Admission.Trusted() : new Admission.UnknownOwner(String.valueOf(noMeans.getMessage()));
        } catch (IOException e) {
            return new Admission.UnknownOwner(String.valueOf(e.getMessage()));
        }
    }

    private static Admission judge(int uid) throws IOException {
        if (uid == ROOT || uid == UserIds.own()) {
            return new Admission.Trusted();
        }
        String obstacle = SystemCall.obstacle();
        return obstacle == null
                ? new Admission.Local(new LocalUser(uid))
                : new Admission.UnknownOwner(
                        "it is uid " + Integer.toUnsignedString(uid) + ", and to learn its rights needs " + obstacle);
    }

    private static boolean isOfThisMachine(InetAddress peer, InetAddress local) throws IOException {
        if (peer.isLoopbackAddress() || peer.equals(local) || NetworkInterface.getByInetAddress(peer) != null) {
            return true;
        }
        // A route of the type "local" gives addresses that no interface has. Connecting a UDP socket sends nothing.
        try (DatagramChannel probe = DatagramChannel.open().bind(null)) {
            try {
                probe.connect(new InetSocketAddress(peer, DISCARD_PORT));
            } catch (IOException noRoute) {
                return false;
            }
            InetAddress source = ((InetSocketAddress) probe.getLocalAddress()).getAddress();
            return source.equals(peer) || source.isLoopbackAddress();
        }
    }

    private interface OwnerLookup {
        int uid() throws IOException;
    }
}
