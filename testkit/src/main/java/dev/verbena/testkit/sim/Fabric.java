package dev.verbena.testkit.sim;

import dev.verbena.Addresses;
import java.io.IOException;
import java.net.BindException;
import java.net.Inet6Address;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.NoRouteToHostException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.SplittableRandom;

/** The hosts, ports and running devices of a simulation. Every attempt to connect passes through {@link #connect}. */
final class Fabric {
    private static final int FIRST_FREE_PORT = 32768;
    private static final int FREE_PORTS = 32768;

    /** How many poll iterations may pass at one instant without progress, before a device counts as spinning. */
    private static final int MAX_BARREN_TURNS = 10_000;

    final SimulationOptions options;
    final Timeline timeline = new Timeline();
    final NetworkPaths links = new NetworkPaths(timeline);
    final UdpPortTable datagrams = new UdpPortTable(this);
    final SplittableRandom random;
    final Set<InetAddress> hosts = new HashSet<>();

    /** Those whose device runs. */
    final List<SimulatedNetwork> networks = new ArrayList<>();

    /** Those that are open. */
    final Map<InetSocketAddress, TcpListenPort> ports = new HashMap<>();

    private int portsGiven;
    private long changes;
    private int barrenTurns;

    Fabric(SimulationOptions options, SplittableRandom random) {
        this.options = options;
        this.random = random;
    }

    void addHost(InetAddress address) {
        if (address.isAnyLocalAddress() || address.isMulticastAddress() || !hosts.add(address)) {
            throw new IllegalArgumentException(
                    Addresses.format(address) + " is taken, or cannot be a host's; choose another address");
        }
    }

    static void requireRoute(InetAddress from, InetAddress to) throws NoRouteToHostException {
        if ((from instanceof Inet6Address) != (to instanceof Inet6Address)) {
            throw new NoRouteToHostException("one is IPv4 and the other IPv6");
        }
    }

    TcpEndpoint connect(InetSocketAddress from, InetSocketAddress peer) throws IOException {
        requireRoute(from.getAddress(), peer.getAddress());
        TcpEndpoint socket = new TcpEndpoint(this, bind(from), peer);
        links.carry(socket, () -> answer(socket));
        return socket;
    }

    private void answer(TcpEndpoint caller) {
        TcpListenPort port = ports.get(caller.remote);
        if (port != null) {
            port.call(caller);
        } else if (hosts.contains(caller.remote.getAddress())) {
            caller.refuse();
        }
    }

    TcpListenPort listen(InetSocketAddress wanted, int backlog) throws IOException {
        InetSocketAddress local = bind(wanted);
        TcpListenPort port = new TcpListenPort(this, local, backlog);
        ports.put(local, port);
        return port;
    }

    private InetSocketAddress bind(InetSocketAddress wanted) throws BindException {
        InetSocketAddress local = wanted;
        for (int tries = 0; wanted.getPort() == 0 && tries < FREE_PORTS; tries++) {
            local = new InetSocketAddress(
                    wanted.getAddress(), FIRST_FREE_PORT + Math.floorMod(portsGiven++, FREE_PORTS));
            if (!ports.containsKey(local)) {
                break;
            }
        }
        if (ports.containsKey(local)) {
            throw new BindException(wanted.getPort() == 0 ? "No port is free" : "Address already in use");
        }
        return local;
    }

    /** Notes that bytes moved or a socket changed its state, which may give some device work. */
    void recordChanges(int count) {
        changes += count;
    }

    /** Polls each device once. Returns 0 if they should be polled again at once, and else how long until a timer is due. */
    long turn() {
        long before = changes;
        long wait = links.expire();
        for (SimulatedNetwork network : List.copyOf(networks)) {
            wait = Math.min(wait, network.turn());
        }
        barrenTurns = wait > 0 || changes != before ? 0 : barrenTurns + 1;
        if (barrenTurns > MAX_BARREN_TURNS) {
            barrenTurns = 0;
            throw new IllegalStateException("a device spins: it took " + MAX_BARREN_TURNS
                    + " turns in a row without moving a byte (seed " + options.seed() + ")");
        }
        return changes == before ? wait : 0;
    }

    int openSockets() {
        return networks.stream().mapToInt(SimulatedNetwork::openSockets).sum();
    }
}
