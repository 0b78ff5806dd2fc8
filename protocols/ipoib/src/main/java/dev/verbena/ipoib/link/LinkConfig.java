package dev.verbena.ipoib.link;

import dev.verbena.ipoib.wire.IpAddress;
import dev.verbena.ipoib.wire.IpPrefix;
import dev.verbena.ipoib.wire.MulticastGids;
import java.net.InetSocketAddress;
import java.util.List;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * The configuration of one link.
 *
 * @param gid the device's address on the fabric
 * @param allowed networks of the fabric. If there are neither these nor peers, all hosts are admitted
 * @param barred says which hosts are admitted only as peers
 * @param multicasts whether no peers were listed
 */
public record LinkConfig(
        IpAddress gid,
        int network,
        boolean connectedMode,
        List<IpPrefix> addresses,
        List<IpAddress> gateways,
        List<IpAddress> peers,
        List<IpPrefix> allowed,
        Predicate<IpAddress> barred,
        boolean multicasts) {
    private static final int FIRST_PORT = 4391;

    /** Returns where a host takes the look-ups, and the requests that cannot name a service ID. */
    InetSocketAddress portOn(IpAddress host) {
        return new InetSocketAddress(host.toInetAddress(), FIRST_PORT + network);
    }

    // The loops on the data path count, since an iterator is an allocation.

    public boolean admits(IpAddress host) {
        return peers.contains(host)
                || (((multicasts && allowed.isEmpty()) || covering(allowed, host) != null) && !barred.test(host));
    }

    boolean hasIpv6() {
        return addresses.stream().anyMatch(own -> own.address().isIpv6());
    }

    boolean isOwn(IpAddress address) {
        return addresses.stream().anyMatch(own -> own.address().equals(address));
    }

    boolean isBroadcast(IpAddress address) {
        for (int index = 0; index < addresses.size(); index++) {
            if (addresses.get(index).hasBroadcast(address)) {
                return true;
            }
        }
        return address.equals(MulticastGids.BROADCAST);
    }

    IpAddress nextHopTo(IpAddress destination) {
        for (int index = 0; index < gateways.size(); index++) {
            if (gateways.get(index).isIpv6() == destination.isIpv6() && covering(addresses, destination) == null) {
                return gateways.get(index);
            }
        }
        return destination;
    }

    /** Returns null if the link has no address of that version. */
    @Nullable
    IpAddress sourceFor(IpAddress destination) {
        IpPrefix near = covering(addresses, destination);
        return near != null
                ? near.address()
                : addresses.stream()
                        .map(IpPrefix::address)
                        .filter(own -> own.isIpv6() == destination.isIpv6())
                        .findFirst()
                        .orElse(null);
    }

    private static @Nullable IpPrefix covering(List<IpPrefix> networks, IpAddress address) {
        for (int index = 0; index < networks.size(); index++) {
            if (networks.get(index).contains(address)) {
                return networks.get(index);
            }
        }
        return null;
    }
}
