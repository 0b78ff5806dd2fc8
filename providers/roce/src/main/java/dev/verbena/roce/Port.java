package dev.verbena.roce;

import static java.util.Objects.requireNonNull;

import dev.verbena.Addresses;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.soft.net.DatagramPort;
import dev.verbena.soft.net.Network;
import dev.verbena.soft.net.UdpAddress;
import java.io.IOException;
import java.net.BindException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import org.jspecify.annotations.Nullable;

/** The one address and UDP port of a device. A device that was opened without an address takes the first that it needs. */
final class Port {
    static final int STANDARD = 4791;

    private static final int LEAST_MTU = 256;

    private final RoceDevice device;
    private final RoceSettings settings;
    private final Inlet inlet;
    private @Nullable DatagramPort socket;
    private int mtu;

    /** Why this is on a port that only the peers it calls can know, if it is. */
    private @Nullable String displaced;

    Port(RoceDevice device) {
        this.device = device;
        settings = device.settings;
        inlet = new Inlet(device);
    }

    /** Returns the largest InfiniBand MTU whose packets leave an address unfragmented. */
    static int mtuOf(Network network, InetAddress host, RoceSettings settings) throws IOException {
        int fits = Integer.highestOneBit(Math.max(LEAST_MTU, network.mtu(host) - Packet.MAX_OVERHEAD));
        return Math.min(fits, settings.mtu());
    }

    DatagramPort socket() {
        return requireNonNull(socket);
    }

    UdpAddress address() {
        return socket().localAddress();
    }

    int mtu() {
        return mtu;
    }

    void take(InetAddress host) throws RdmaException {
        take(host, false);
    }

    private void take(InetAddress host, boolean mayMove) throws RdmaException {
        if (socket != null) {
            return;
        }
        if (host.isAnyLocalAddress()) {
            throw noAddress("listen on " + Addresses.format(host));
        }
        if (!device.owns(host)) {
            throw new RdmaException(
                    Reason.ADDRESS_UNAVAILABLE,
                    Addresses.format(host) + " is not an address of this machine; use one that is");
        }
        UdpAddress wanted = new UdpAddress(host, settings.port());
        try {
            mtu = mtuOf(device.network(), host, settings);
            socket = openOrMove(wanted, mayMove);
        } catch (BindException e) {
            throw new RdmaException(Reason.ADDRESS_UNAVAILABLE, taken(wanted, e), e);
        } catch (IOException e) {
            throw RoceDevice.outOfResources("open UDP " + wanted, e);
        }
        device.tieTo(host);
    }

    private DatagramPort openOrMove(UdpAddress wanted, boolean mayMove) throws IOException {
        try {
            return open(wanted.host(), wanted);
        } catch (BindException e) {
            if (!mayMove) {
                throw e;
            }
            DatagramPort other = open(wanted.host(), wanted.withPort(0));
            displaced = taken(wanted, e);
            return other;
        }
    }

    private static String taken(UdpAddress wanted, BindException cause) {
        return "cannot take UDP port " + wanted.port() + " on " + Addresses.format(wanted.host()) + " ("
                + cause.getMessage() + "): one RoCE device owns that port on one address, and Linux's rxe on all;"
                + " bind each device to an address of its own, such as 127.0.0.1 and 127.0.0.2, or give Verbena peers"
                + " another port with the setting roce.port";
    }

    DatagramPort open(InetAddress host, UdpAddress local) throws IOException {
        return device.network().bind(host, local, settings.offload(), inlet);
    }

    /** Returns the UDP address of a peer that this device is about to call. */
    UdpAddress reach(InetAddress peer) throws RdmaException {
        requireOneHost(peer);
        InetAddress from = device.resolve(new InetSocketAddress(peer, 0));
        // A peer on this machine may hold the port. It is then Verbena, which answers to any.
        take(from, socket == null && device.owns(peer));
        return new UdpAddress(peer, settings.peerPort());
    }

    static void requireOneHost(InetAddress peer) throws RdmaException {
        if (peer.isMulticastAddress() || peer.isAnyLocalAddress()) {
            throw new RdmaException(
                    Reason.NO_ROUTE, Addresses.format(peer) + " is not the address of one host; name the peer's own");
        }
    }

    /** Returns where datagrams for a host or group go. */
    UdpAddress destinationOf(InetAddress peer) throws RdmaException {
        if (!peer.isMulticastAddress()) {
            requireOneHost(peer);
            take(device.resolve(new InetSocketAddress(peer, 0)));
        }
        requireReachable("send to " + Addresses.format(peer));
        UdpAddress destination = new UdpAddress(peer, settings.peerPort());
        if (destination.isIpv6() != address().isIpv6()) {
            throw new RdmaException(
                    Reason.NO_ROUTE,
                    "cannot send to " + Addresses.format(peer) + " from " + this + ": one is IPv4 and the other IPv6");
        }
        return destination;
    }

    /** For a connection by hand. The port of {@code peer} is its UDP port, or 0 for the usual one. */
    Path pathTo(InetSocketAddress peer, int queuePair, int pathMtu) throws RdmaException {
        requireOneHost(peer.getAddress());
        take(device.resolve(peer));
        if (pathMtu > mtu) {
            throw new IllegalArgumentException(
                    "PATH_MTU is " + pathMtu + ", and the link of " + this + " carries at most " + mtu);
        }
        int port = peer.getPort() == 0 ? settings.peerPort() : peer.getPort();
        return new Path(new UdpAddress(peer.getAddress(), port), queuePair, pathMtu);
    }

    /** Throws unless peers can find this device without being called first. */
    void requireReachable(String action) throws RdmaException {
        if (socket == null) {
            throw noAddress(action);
        }
        if (displaced != null) {
            throw new RdmaException(Reason.ADDRESS_UNAVAILABLE, displaced);
        }
    }

    private static RdmaException noAddress(String action) {
        return new RdmaException(
                Reason.ADDRESS_UNAVAILABLE,
                "cannot " + action + ": a RoCE device needs one address of its own; name it with --bind,"
                        + " DeviceOptions.withLocalAddress or the setting roce.address");
    }

    void close() {
        if (socket != null) {
            socket.close();
        }
    }

    @Override
    public String toString() {
        return Addresses.format(address().host());
    }
}
