package dev.verbena.common;

import dev.verbena.ConnectRequest;
import dev.verbena.Origin;
import dev.verbena.PlainStream;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.function.BooleanSupplier;

/**
 * Decides an {@link Admission}.
 *
 * <p>An owner can be unknown in two ways. If the system has no means to tell, a list that holds the peer's address admits
 * it. If the system can tell and the look-up fails, that may be the peer's own doing, so such a list does not help.
 */
record AdmissionPolicy(AllowList allowed) {
    private static final int ROOT = 0;

    Admission judge(PlainStream stream) {
        return judge(stream.peerAddress(), stream.localAddress(), () -> ownerOf(stream));
    }

    Admission judge(ConnectRequest request) {
        InetSocketAddress peer = request.peer().address();
        InetSocketAddress local = request.peer().localAddress();
        if (request.origin() instanceof Origin.Simulation) {
            return allowed.admits(peer.getAddress(), local.getAddress())
                    ? new Admission.Trusted()
                    : new Admission.Refused();
        }
        return judge(peer, local, () -> ownerOf(request));
    }

    private Admission judge(InetSocketAddress peer, InetSocketAddress local, OwnerLookup owner) {
        boolean listed = allowed.lists(peer.getAddress());
        try {
            if (!LocalAddresses.contains(peer.getAddress(), local.getAddress())) {
                return listed ? new Admission.Trusted() : new Admission.Refused();
            }
        } catch (IOException e) {
            Log.warn("cannot tell whether a peer is on this machine: " + e.getMessage());
            return new Admission.Refused();
        }
        try {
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
        LocalUser user = new LocalUser(uid);
        String obstacle = SystemCall.obstacle();
        return obstacle == null
                ? new Admission.Local(user)
                : new Admission.UnknownOwner("it is " + user + ", whose rights cannot be learnt without " + obstacle);
    }

    private static int ownerOf(PlainStream stream) throws IOException {
        // The first check only spares the search for a socket that is gone.
        if (!stream.isReset()) {
            SocketEntry socket = SocketOwners.ofTcp(stream.peerAddress(), stream.localAddress());
            if (!stream.isReset()) {
                return socket.uid();
            }
        }
        throw SocketOwners.closed();
    }

    private static int ownerOf(ConnectRequest request) throws IOException {
        SocketEntry socket;
        BooleanSupplier isUnchanged;
        switch (request.origin()) {
            case Origin.TcpSocket _ -> {
                socket = SocketOwners.ofTcp(
                        request.peer().address(), request.peer().localAddress());
                isUnchanged = () -> true;
            }
            case Origin.UdpSocket udp -> {
                socket = SocketOwners.ofUdp(udp.address(), udp.localAddress());
                isUnchanged = () -> holdsPort(socket, udp);
            }
            default -> throw new UnsupportedOperationException("this device does not tell which user a peer is");
        }
        if (!request.pinOrigin(isUnchanged)) {
            throw request.isPending()
                    ? new IOException("its device cannot prove which socket its packets come from")
                    : SocketOwners.closed();
        }
        return socket.uid();
    }

    private static boolean holdsPort(SocketEntry socket, Origin.UdpSocket udp) {
        try {
            return SocketOwners.ofUdp(udp.address(), udp.localAddress()).equals(socket);
        } catch (IOException | UnsupportedOperationException gone) {
            return false;
        }
    }

    private interface OwnerLookup {
        int uid() throws IOException;
    }
}
