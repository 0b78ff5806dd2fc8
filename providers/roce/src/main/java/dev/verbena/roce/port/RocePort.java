package dev.verbena.roce.port;

import static java.util.Objects.requireNonNull;

import dev.verbena.Addresses;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.roce.wire.Packet;
import dev.verbena.soft.net.DatagramPort;
import dev.verbena.soft.net.Network;
import dev.verbena.soft.net.UdpAddress;
import java.io.IOException;
import java.net.BindException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import org.jspecify.annotations.Nullable;

/** The one IP address and UDP port of a device. A device that was opened without an address binds to the first that it needs. */
public final class RocePort {
    static final int ROCE_V2_UDP_PORT = 4791;

    private static final int MIN_MTU = 256;

    private final PortDevice device;
    private final RoceSettings settings;

    private @Nullable DatagramPort socket;
    private int mtu;

    /** Why the socket fell back to a free UDP port, which only the peers that it connects to can know. Null if it did not. */
    private @Nullable String fallbackReason;

    RocePort(PortDevice device) {
        this.device = device;
        settings = device.settings;
    }

    /** Returns the largest InfiniBand MTU whose packets leave an address unfragmented. */
    public static int mtuOf(Network network, InetAddress host, RoceSettings settings) throws IOException {
        int fits = Integer.highestOneBit(Math.max(MIN_MTU, network.mtu(host) - Packet.MAX_OVERHEAD));
        return Math.min(fits, settings.mtu());
    }

    public DatagramPort socket() {
        return requireNonNull(socket);
    }

    public UdpAddress address() {
        return socket().localAddress();
    }

    public int mtu() {
        return mtu;
    }

    public void bind(InetAddress host) throws RdmaException {
        bind(host, false);
    }

    private void bind(InetAddress host, boolean mayFallBack) throws RdmaException {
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
            socket = openOrFallBack(wanted, mayFallBack);
        } catch (BindException e) {
            throw new RdmaException(Reason.ADDRESS_UNAVAILABLE, portInUse(wanted, e), e);
        } catch (IOException e) {
            throw PortDevice.outOfResources("open UDP " + wanted, e);
        }
        device.tieTo(host);
    }

    private DatagramPort openOrFallBack(UdpAddress wanted, boolean mayFallBack) throws IOException {
        try {
            return open(wanted.host(), wanted);
        } catch (BindException e) {
            if (!mayFallBack) {
                throw e;
            }
            DatagramPort other = open(wanted.host(), wanted.withPort(0));
            fallbackReason = portInUse(wanted, e);
            return other;
        }
    }

    private static String portInUse(UdpAddress wanted, BindException cause) {
        return "cannot take UDP port " + wanted.port() + " on " + Addresses.format(wanted.host()) + " ("
                + cause.getMessage() + "): one RoCE device owns that port on one address, and Linux's rxe on all;"
                + " bind each device to an address of its own, such as 127.0.0.1 and 127.0.0.2, or give Verbena peers"
                + " another port with the setting roce.port";
    }

    public DatagramPort open(InetAddress host, UdpAddress local) throws IOException {
        return device.network().bind(host, local, settings.offload(), device.receiver());
    }

    /** Binds the port if need be, and returns the UDP address of a peer that this device is about to connect to. */
    public UdpAddress bindTowards(InetAddress peer) throws RdmaException {
        requireUnicast(peer);
        InetAddress from = device.resolve(new InetSocketAddress(peer, 0));
        // A peer on this machine may hold the UDP port. That peer is then Verbena, which replies to any port.
        bind(from, socket == null && device.owns(peer));
        return new UdpAddress(peer, settings.peerPort());
    }

    public static void requireUnicast(InetAddress peer) throws RdmaException {
        if (peer.isMulticastAddress() || peer.isAnyLocalAddress()) {
            throw new RdmaException(
                    Reason.NO_ROUTE, Addresses.format(peer) + " is not the address of one host; name the peer's own");
        }
    }

    /** Returns where datagrams for a host or group go. */
    public UdpAddress destinationOf(InetAddress peer) throws RdmaException {
        if (!peer.isMulticastAddress()) {
            requireUnicast(peer);
            bind(device.resolve(new InetSocketAddress(peer, 0)));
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

    /** For a QP that is connected without the CM. The port of {@code peer} is its UDP port, or 0 for the usual one. */
    public ConnectionPath pathTo(InetSocketAddress peer, int destQpn, int pathMtu) throws RdmaException {
        requireUnicast(peer.getAddress());
        bind(device.resolve(peer));
        if (pathMtu > mtu) {
            throw new IllegalArgumentException(
                    "PATH_MTU is " + pathMtu + ", and the link of " + this + " carries at most " + mtu);
        }
        int port = peer.getPort() == 0 ? settings.peerPort() : peer.getPort();
        return new ConnectionPath(new UdpAddress(peer.getAddress(), port), destQpn, pathMtu);
    }

    /** Throws unless the device is bound to its configured UDP port, where peers can reach it unasked. */
    public void requireReachable(String action) throws RdmaException {
        if (socket == null) {
            throw noAddress(action);
        }
        if (fallbackReason != null) {
            throw new RdmaException(Reason.ADDRESS_UNAVAILABLE, fallbackReason);
        }
    }

    private static RdmaException noAddress(String action) {
        return new RdmaException(
                Reason.ADDRESS_UNAVAILABLE,
                "cannot " + action + ": a RoCE device needs one address of its own; name it with --bind,"
                        + " DeviceOptions.withLocalAddress or the setting roce.address");
    }

    public void close() {
        if (socket != null) {
            socket.close();
        }
    }

    @Override
    public String toString() {
        return Addresses.format(address().host());
    }
}
