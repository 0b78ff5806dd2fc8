package dev.verbena.common;

import dev.verbena.common.SocketEntry.Protocol;
import java.io.IOException;
import java.net.BindException;
import java.net.Inet6Address;
import java.net.InetSocketAddress;
import java.net.StandardSocketOptions;
import java.nio.channels.DatagramChannel;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.OptionalInt;
import java.util.Set;
import java.util.function.Predicate;

/**
 * Finds the socket of a peer on this machine, and with it the user who owns it. Thread-safe.
 *
 * <p>Each method throws {@code UnsupportedOperationException} if the system has no means to tell, and {@code IOException}
 * if it has, but this socket proves nothing. The message is a clause about the peer.
 */
public final class SocketOwners {
    private static final int LOOPBACK_LINK = 1;

    /** A table of {@code /proc} is read in pieces, and may skip a socket if others close meanwhile. */
    private static final int SCANS = 3;

    private SocketOwners() {}

    /**
     * Returns the far end of a TCP connection. The caller must then check that its own end has not been reset, since a reset
     * frees the addresses for another user's connection, and leaves what was sent before it to be read.
     */
    static SocketEntry ofTcp(InetSocketAddress peer, InetSocketAddress local) throws IOException {
        Predicate<SocketEntry> wanted =
                entry -> entry.address().equals(peer) && entry.remote().equals(local);
        SocketEntry socket = find(Protocol.TCP, peer, local, wanted);
        if (!socket.isConnected()) {
            throw closed();
        }
        return socket;
    }

    /** Returns the socket that alone gets what {@code local} sends to {@code peer}. */
    static SocketEntry ofUdp(InetSocketAddress peer, InetSocketAddress local) throws IOException {
        // A device's socket is neither a wildcard nor connected. A request from any other has a forged source.
        Predicate<SocketEntry> wanted =
                entry -> entry.address().equals(peer) && entry.remote().getPort() == 0;
        SocketEntry socket = find(Protocol.UDP, peer, local, wanted);
        try (DatagramChannel rival = DatagramChannel.open()) {
            rival.setOption(StandardSocketOptions.SO_REUSEADDR, true).bind(peer);
        } catch (BindException exclusive) {
            return socket;
        }
        throw new IOException("any user can share its UDP port");
    }

    /** Returns the user whose listener would get a TCP connection to an address of this machine, if there is one. */
    public static OptionalInt ofTcpListener(InetSocketAddress address) throws IOException {

        Predicate<SocketEntry> wanted = entry -> entry.remote().getPort() == 0
                && (entry.address().equals(address)
                        || entry.address().getAddress().isAnyLocalAddress());
        Optional<SocketEntry> found = ask(Protocol.TCP, address, new InetSocketAddress(address.getAddress(), 0))
                .filter(wanted);
        List<Integer> users = found.isEmpty()
                ? ProcNet.find(Protocol.TCP, address.getPort(), wanted).stream()
                        .map(SocketEntry::uid)
                        .distinct()
                        .toList()
                : List.of(found.get().uid());
        if (users.size() > 1) {
            throw new IOException("sockets of several users have its address");
        }
        return users.isEmpty() ? OptionalInt.empty() : OptionalInt.of(users.getFirst());
    }

    static IOException closed() {
        return new IOException("its socket is already closed");
    }

    /** Returns nothing if only the tables of {@code /proc} can tell. */
    private static Optional<SocketEntry> ask(Protocol protocol, InetSocketAddress address, InetSocketAddress remote)
            throws IOException {
        if (!ProcNet.exists()) {
            throw new UnsupportedOperationException("only Linux, with /proc, tells who owns a socket");
        }
        int scope = address.getAddress() instanceof Inet6Address scoped ? scoped.getScopeId() : 0;
        return SystemCall.obstacle() != null
                ? Optional.empty()
                : SockDiag.find(protocol, address, remote, scope == 0 ? LOOPBACK_LINK : scope);
    }

    private static SocketEntry find(
            Protocol protocol, InetSocketAddress peer, InetSocketAddress local, Predicate<SocketEntry> wanted)
            throws IOException {
        Optional<SocketEntry> found = ask(protocol, peer, local).filter(wanted);
        // The kernel may lack sock_diag, and that misses a socket which is bound to another interface.
        SocketEntry socket = found.isPresent() ? found.get() : scan(protocol, peer.getPort(), wanted);
        if (socket.inode() == 0) {
            throw closed();
        }
        if (UserIds.mayBeUnmapped(socket.uid())) {
            throw new UnsupportedOperationException("its user has no ID in the server's user namespace");
        }
        return socket;
    }

    static SocketEntry scan(Protocol protocol, int port, Predicate<SocketEntry> wanted) throws IOException {
        for (int scans = 0; scans < SCANS; scans++) {
            Set<SocketEntry> found = ProcNet.find(protocol, port, wanted);
            if (found.stream().map(SocketEntry::uid).distinct().count() > 1) {
                // They differ in their interfaces, which the tables do not show.
                throw new IOException("sockets of several users have its address");
            }
            if (!found.isEmpty()) {
                // A RoCE device has a socket for each worker. Each look-up must name the same one.
                return Collections.min(found, Comparator.comparingLong(SocketEntry::inode));
            }
        }
        throw new IOException("its socket is already closed, or has another address");
    }
}
