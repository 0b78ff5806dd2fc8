package dev.verbena.ipoib;

import static java.util.Objects.requireNonNull;

import dev.verbena.Device;
import dev.verbena.common.LocalAddresses;
import dev.verbena.ipoib.link.LinkConfig;
import dev.verbena.ipoib.link.LinkEngine;
import dev.verbena.ipoib.link.OwnMachine;
import dev.verbena.ipoib.wire.IpAddress;
import dev.verbena.ipoib.wire.IpPacket;
import dev.verbena.ipoib.wire.IpPrefix;
import dev.verbena.ipoib.wire.MulticastGids;
import java.net.InetAddress;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;
import java.util.stream.Stream;

/** What a link is to be. Immutable. A link needs at least one address. */
public final class IpoibOptions {
    private static final int MAX_NETWORK = 63;
    private static final int MAX_ENTRIES = 64;
    private static final List<IpPrefix> LOOPBACK = List.of(IpPrefix.parse("127.0.0.0/8"), IpPrefix.parse("::1"));
    private static final IpoibOptions DEFAULTS = new IpoibOptions();

    private IpoibMode mode = IpoibMode.DATAGRAM;
    private int network;
    private List<IpPrefix> addresses = List.of();
    private List<IpAddress> gateways = List.of();
    private List<IpAddress> peers = List.of();
    private List<IpPrefix> allowed = List.of();

    private IpoibOptions() {}

    /** Returns datagram mode on network 0, by the fabric's multicast, open to every host of the fabric. */
    public static IpoibOptions defaults() {
        return DEFAULTS;
    }

    private IpoibOptions changed(Consumer<IpoibOptions> change) {
        IpoibOptions copy = new IpoibOptions();
        copy.mode = mode;
        copy.network = network;
        copy.addresses = addresses;
        copy.gateways = gateways;
        copy.peers = peers;
        copy.allowed = allowed;
        change.accept(copy);
        return copy;
    }

    private static <T> List<T> plus(List<T> list, T entry, String kind) {
        List<T> longer =
                Stream.concat(list.stream(), Stream.of(entry)).distinct().toList();
        if (longer.size() > MAX_ENTRIES) {
            throw new IllegalArgumentException("a link has at most " + MAX_ENTRIES + ' ' + kind);
        }
        return longer;
    }

    private static IpAddress requireOneHost(IpAddress address) {
        if (address.isMulticast() || address.isUnspecified() || address.equals(MulticastGids.BROADCAST)) {
            throw new IllegalArgumentException(address + " is not the address of one host");
        }
        return address;
    }

    public IpoibOptions withMode(IpoibMode wanted) {
        return changed(copy -> copy.mode = requireNonNull(wanted));
    }

    /** Sets which of the fabric's links this is, from 0 to 63. They are as separate as InfiniBand's partitions, but not protected. */
    public IpoibOptions withNetwork(int number) {
        if (number < 0 || number > MAX_NETWORK) {
            throw new IllegalArgumentException("a network has a number from 0 to " + MAX_NETWORK + ", not " + number);
        }
        return changed(copy -> copy.network = number);
    }

    /** Adds an address of this interface, such as {@code 10.0.0.1/24}. */
    public IpoibOptions addingAddress(String cidr) {
        IpPrefix prefix = IpPrefix.parse(cidr);
        if (!cidr.contains("/") || prefix.hasBroadcast(requireOneHost(prefix.address()))) {
            throw new IllegalArgumentException(
                    "'" + cidr + "' is not one host's address with the length of its prefix, such as 10.0.0.1/24");
        }
        return changed(copy -> copy.addresses = plus(addresses, prefix, "addresses"));
    }

    /** Sets the neighbour that gets the packets of its IP version for other networks. Without one, their destination is taken for a neighbour. */
    public IpoibOptions withGateway(InetAddress neighbour) {
        IpAddress gateway = requireOneHost(IpAddress.of(neighbour));
        return changed(copy -> copy.gateways = Stream.concat(
                        gateways.stream().filter(old -> old.isIpv6() != gateway.isIpv6()), Stream.of(gateway))
                .toList());
    }

    /** Adds another host of the link, by its address on the fabric. A link with peers uses no multicast, and admits no strangers. */
    public IpoibOptions addingPeer(InetAddress host) {
        return changed(copy -> copy.peers = plus(peers, requireOneHost(IpAddress.of(host)), "peers"));
    }

    /**
     * Admits the hosts of a network of the fabric, such as {@code 192.0.2.0/24}. With that or peers, no others are.
     *
     * <p>A link to a {@link TunInterface} takes nothing from this machine's own addresses, unless they are peers, or loopback
     * is allowed or carries the link.
     */
    public IpoibOptions allowing(String cidr) {
        return changed(copy -> copy.allowed = plus(allowed, IpPrefix.parse(cidr), "allowed networks"));
    }

    /** {@code feedsKernel} says whether the link's packets enter this machine's own network stack. */
    LinkConfig configFor(Device device, InetAddress local, boolean feedsKernel) {
        return configFor(device, local, feedsKernel, address -> LocalAddresses.contains(address, local));
    }

    LinkConfig configFor(Device device, InetAddress local, boolean feedsKernel, OwnMachine.Lookup system) {
        IpAddress gid = requireOneHost(IpAddress.of(local));
        check(gid);
        List<IpAddress> ipv6 = addresses.stream()
                .map(IpPrefix::address)
                .filter(IpAddress::isIpv6)
                .toList();
        List<IpPrefix> own = new ArrayList<>(addresses);
        if ((!ipv6.isEmpty() || LinkEngine.datagramMtuOf(device) >= IpPacket.LEAST_IPV6_MTU)
                && ipv6.stream().noneMatch(address -> address.toInetAddress().isLinkLocalAddress())) {
            own.add(IpPrefix.linkLocal(gid));
        }
        // Any user can send frames from this machine's addresses, and would so put raw packets into the kernel, which
        // takes privilege.
        boolean barsOwnMachine = feedsKernel && !local.isLoopbackAddress() && !allowsLoopback();
        return new LinkConfig(
                gid,
                network,
                mode == IpoibMode.CONNECTED,
                List.copyOf(own),
                gateways,
                peers.stream().filter(peer -> !peer.equals(gid)).toList(),
                allowed,
                barsOwnMachine ? new OwnMachine(system, device::nanoTime)::has : _ -> false,
                peers.isEmpty());
    }

    private boolean allowsLoopback() {
        return allowed.stream()
                .anyMatch(network -> LOOPBACK.stream()
                        .anyMatch(loopback ->
                                loopback.contains(network.address()) && network.length() >= loopback.length()));
    }

    private void check(IpAddress gid) {
        require(!addresses.isEmpty(), "a link needs an address");
        require(
                addresses.stream().map(IpPrefix::address).distinct().count() == addresses.size(),
                "an address is given twice");
        for (IpAddress host : Stream.concat(Stream.of(gid), peers.stream()).toList()) {
            require(
                    host.isIpv6() == gid.isIpv6(),
                    "the peer " + host + " cannot be reached from " + gid + ": one is IPv4 and the other IPv6");
            require(
                    addresses.stream().noneMatch(own -> own.contains(host)),
                    "the link's network holds " + host + ", which carries it; give the link another");
        }
        for (IpAddress gateway : gateways) {
            require(
                    addresses.stream().noneMatch(own -> own.address().equals(gateway))
                            && (gateway.toInetAddress().isLinkLocalAddress()
                                    || addresses.stream().anyMatch(own -> own.contains(gateway))),
                    "the gateway " + gateway + " is not another host of the link's networks");
        }
    }

    private static void require(boolean condition, String otherwise) {
        if (!condition) {
            throw new IllegalArgumentException(otherwise);
        }
    }
}
