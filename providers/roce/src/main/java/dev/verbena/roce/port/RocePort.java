package dev.verbena.roce.port;

import static java.util.Objects.requireNonNull;

import dev.verbena.Addresses;
import dev.verbena.Attribute;
import dev.verbena.Attributes;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.roce.wire.Packet;
import dev.verbena.soft.net.DatagramPort;
import dev.verbena.soft.net.Network;
import dev.verbena.soft.net.ReusePortGroup;
import dev.verbena.soft.net.UdpAddress;
import java.io.IOException;
import java.net.BindException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import org.jspecify.annotations.Nullable;

/**
 * The one IP address and UDP port of a device, on which each worker has a socket. A device that was opened without an address binds to the
 * first that it needs. Thread-safe, but the caller holds the lock of the shard that it names, or else of the first.
 */
public final class RocePort {
    static final int ROCE_V2_UDP_PORT = 4791;

    private static final int MIN_MTU = 256;

    private final PortDevice device;
    private final RoceSettings settings;

    /** Written last, when the port is bound. The other fields do not change afterwards. */
    private volatile @Nullable UdpAddress address;

    private @Nullable ReusePortGroup group;
    private int mtu;
    private int receiveRoom;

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

    public UdpAddress address() {
        return requireNonNull(address);
    }

    /** See {@link DatagramPort#receiveRoom}. */
    public int receiveRoom() {
        return receiveRoom;
    }

    public int mtu() {
        return mtu;
    }

    public void bind(InetAddress host) throws RdmaException {
        bind(device.firstShard(), host, false);
    }

    private void bind(PortShard shard, InetAddress host, boolean mayFallBack) throws RdmaException {
        if (address == null) {
            bindFirstSocket(shard, host, mayFallBack);
            device.shards.forEach(other -> other.worker.runOrSubmit(() -> join(other)));
        }
    }

    private synchronized void bindFirstSocket(PortShard shard, InetAddress host, boolean mayFallBack)
            throws RdmaException {
        if (address != null) {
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
            group = device.workerCount() > 1 ? device.newSocketGroup() : null;
            DatagramPort socket = openOrFallBack(shard, wanted, mayFallBack);
            shard.socket = socket;
            receiveRoom = socket.receiveRoom();
            address = socket.localAddress();
        } catch (BindException e) {
            throw new RdmaException(Reason.ADDRESS_UNAVAILABLE, portInUse(wanted, e), e);
        } catch (IOException e) {
            throw PortDevice.outOfResources("open UDP " + wanted, e);
        }
        device.tieTo(host);
    }

    /** Gives a shard its socket on the bound port. Returns null if the system has none to give, and the next send then tries again. */
    synchronized @Nullable DatagramPort join(PortShard shard) {
        try {
            shard.socket = shard.socket == null ? open(shard, address()) : shard.socket;
            return shard.socket;
        } catch (IOException outOfDescriptors) {
            return null;
        }
    }

    private DatagramPort openOrFallBack(PortShard shard, UdpAddress wanted, boolean mayFallBack) throws IOException {
        try {
            return open(shard, wanted);
        } catch (BindException e) {
            if (!mayFallBack) {
                throw e;
            }
            DatagramPort other = open(shard, wanted.withPort(0));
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

    /** Opens a shard's socket on the port, or on a multicast group. */
    public DatagramPort open(PortShard shard, UdpAddress local) throws IOException {
        boolean multicast = local.host().isMulticastAddress();
        DatagramPort.Options options =
                new DatagramPort.Options(settings.offload(), multicast ? null : group, shard.worker.index());
        return shard.worker
                .network()
                .bind((multicast ? address() : local).host(), local, options, device.receiver(shard));
    }

    /** Binds the port if need be, and returns the UDP address of a peer that this device is about to connect to. */
    public UdpAddress bindTowards(PortShard shard, InetAddress peer) throws RdmaException {
        requireUnicast(peer);
        InetAddress from = device.resolve(new InetSocketAddress(peer, 0));
        // A peer on this machine may hold the UDP port. That peer is then Verbena, which replies to any port.
        bind(shard, from, address == null && device.owns(peer));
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

    /** For a QP that is connected without the CM. The port of PEER_ADDRESS is the peer's UDP port, or 0 for the usual one. */
    public ConnectionPath pathTo(PortShard shard, Attributes attributes) throws RdmaException {
        InetSocketAddress peer = attributes.get(Attribute.PEER_ADDRESS).orElseThrow();
        int destQpn = attributes.get(Attribute.PEER_QUEUE_PAIR).orElseThrow();
        int pathMtu = attributes.get(Attribute.PATH_MTU).orElseThrow();
        requireUnicast(peer.getAddress());
        bind(shard, device.resolve(peer), false);
        if (pathMtu > mtu) {
            throw new IllegalArgumentException(
                    "PATH_MTU is " + pathMtu + ", and the link of " + this + " carries at most " + mtu);
        }
        int port = peer.getPort() == 0 ? settings.peerPort() : peer.getPort();
        return new ConnectionPath(new UdpAddress(peer.getAddress(), port), destQpn, pathMtu);
    }

    /** Throws unless the device is bound to its configured UDP port, where peers can reach it unasked. */
    public void requireReachable(String action) throws RdmaException {
        if (address == null) {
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

    @Override
    public String toString() {
        return Addresses.format(address().host());
    }
}
