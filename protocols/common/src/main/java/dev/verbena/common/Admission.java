package dev.verbena.common;

import dev.verbena.ConnectRequest;
import dev.verbena.Origin;
import dev.verbena.PlainStream;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.channels.SocketChannel;
import java.util.function.BooleanSupplier;

/**
 * How far a server may believe a new peer. Ask once for each connection, before any of its requests is served and before an
 * RDMA request is accepted. Any thread may ask, and the answer needs no name service.
 */
public sealed interface Admission {
    /** Judges an accepted socket. Call it before another thread uses the socket. */
    static Admission of(SocketChannel accepted, AllowList allowed) throws IOException {
        InetSocketAddress local = (InetSocketAddress) accepted.getLocalAddress();
        InetSocketAddress peer = (InetSocketAddress) accepted.getRemoteAddress();
        return of(new PlainStream(accepted, new byte[0], local, peer), allowed);
    }

    /** Judges a TCP connection that came to an iWARP port. Call it before another thread uses the stream. */
    static Admission of(PlainStream stream, AllowList allowed) {
        return judge(stream.peerAddress(), stream.localAddress(), allowed, () -> ownerOf(stream));
    }

    /** Judges a request that is yet to be accepted. */
    static Admission of(ConnectRequest request, AllowList allowed) {
        InetSocketAddress peer = request.peer().address();
        InetSocketAddress local = request.peer().localAddress();
        if (request.origin() instanceof Origin.Simulation) {
            return allowed.admits(peer.getAddress(), local.getAddress()) ? new Trusted() : new Refused();
        }
        return judge(peer, local, allowed, () -> ownerOf(request));
    }

    /**
     * An owner can be unknown in two ways. If the system has no means to tell, a list that holds the peer's address admits it. If the system
     * can tell and the look-up fails, that may be the peer's own doing, so such a list does not help.
     */
    private static Admission judge(
            InetSocketAddress peer, InetSocketAddress local, AllowList allowed, OwnerLookup owner) {
        boolean listed = allowed.lists(peer.getAddress());
        try {
            if (!LocalAddresses.contains(peer.getAddress(), local.getAddress())) {
                return listed ? new Trusted() : new Refused();
            }
        } catch (IOException e) {
            Log.warn("cannot tell whether a peer is on this machine: " + e.getMessage());
            return new Refused();
        }
        try {
            return allowed.namesLoopback() ? new Trusted() : judge(owner.uid());
        } catch (UnsupportedOperationException noMeans) {
            return listed ? new Trusted() : new UnknownOwner(String.valueOf(noMeans.getMessage()));
        } catch (IOException e) {
            return new UnknownOwner(String.valueOf(e.getMessage()));
        }
    }

    private static Admission judge(int uid) throws IOException {
        if (uid == UserIds.ROOT || uid == UserIds.own()) {
            return new Trusted();
        }
        LocalUser user = new LocalUser(uid);
        String obstacle = SystemCall.obstacle();
        return obstacle == null
                ? new Local(user)
                : new UnknownOwner("it is " + user + ", whose rights cannot be learnt without " + obstacle);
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

    /** Finds the user who owns a local peer's socket. */
    interface OwnerLookup {
        int uid() throws IOException;
    }

    /** Another host, which is not on the list. */
    record Refused() implements Admission {}

    /**
     * A peer that may say who it is: a listed host, root, the kernel, the server's own user, or any local peer if the list
     * names loopback.
     */
    record Trusted() implements Admission {}

    /** Another user of this machine, who must get nothing that the user could not open directly. */
    record Local(LocalUser user) implements Admission {}

    /**
     * A peer on this machine that could be any user. It must get nothing unless it authenticates.
     *
     * @param reason a clause for a log line, such as "its socket is already closed"
     */
    record UnknownOwner(String reason) implements Admission {}
}
