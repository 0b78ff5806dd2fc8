package dev.verbena.common;

import dev.verbena.common.SocketEntry.Protocol;
import java.io.IOException;
import java.net.Inet6Address;
import java.net.InetSocketAddress;
import java.util.Optional;
import java.util.function.Predicate;

/**
 * Learns which user owns the socket of a peer on this machine. Thread-safe.
 *
 * <p>Each method throws {@code UnsupportedOperationException} if the system has no means to tell, and {@code IOException}
 * if it has, but this socket proves nothing. The message is a clause about the peer.
 */
final class SocketOwners {
    private static final int LOOPBACK_LINK = 1;

    private SocketOwners() {}

    /** Returns the owner of the far end of a connection that this process has accepted. */
    static int ofTcp(InetSocketAddress peer, InetSocketAddress local, ResetCheck accepted) throws IOException {
        SocketEntry socket = find(
                Protocol.TCP,
                peer,
                local,
                entry -> entry.address().equals(peer) && entry.remote().equals(local) && entry.isConnected());
        // A reset frees the addresses for another user's connection, and leaves what was sent before it to be read.
        if (accepted.isReset()) {
            throw closed();
        }
        return socket.uid();
    }

    /** Returns the socket that gets what {@code local} sends to {@code peer}. */
    static SocketEntry ofUdp(InetSocketAddress peer, InetSocketAddress local) throws IOException {
        return find(
                Protocol.UDP,
                peer,
                local,
                entry -> entry.address().equals(peer) && entry.remote().getPort() == 0);
    }

    private static SocketEntry find(
            Protocol protocol, InetSocketAddress peer, InetSocketAddress local, Predicate<SocketEntry> wanted)
            throws IOException {
        if (!ProcNet.exists()) {
            throw new UnsupportedOperationException("only Linux, with /proc, tells who owns a socket");
        }
        Optional<SocketEntry> found = Optional.empty();
        if (SystemCall.obstacle() == null) {
            int scope = peer.getAddress() instanceof Inet6Address scoped ? scoped.getScopeId() : 0;
            found = SockDiag.find(protocol, peer, local, scope == 0 ? LOOPBACK_LINK : scope);
        } else {
            found = ProcNet.find(protocol, peer.getPort(), wanted);
        }
        SocketEntry socket =
                found.filter(wanted).filter(entry -> entry.inode() != 0).orElseThrow(SocketOwners::closed);
        if (UserIds.mayBeUnmapped(socket.uid())) {
            throw new UnsupportedOperationException("its user has no ID in the server's user namespace");
        }
        return socket;
    }

    private static IOException closed() {
        return new IOException("its socket is already closed");
    }

    /** Says whether this side's socket has been reset. */
    interface ResetCheck {
        boolean isReset() throws IOException;
    }
}
