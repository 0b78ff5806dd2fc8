package dev.verbena.cli;

import dev.verbena.Addresses;
import dev.verbena.Device;
import dev.verbena.Feature;
import dev.verbena.ProviderInfo;
import dev.verbena.cli.log.LogOptions;
import dev.verbena.cli.log.ServerLog;
import dev.verbena.cli.support.AllowedHosts;
import dev.verbena.cli.support.HangupHandler;
import dev.verbena.cli.support.HostAndPort;
import dev.verbena.cli.support.MetricsOptions;
import dev.verbena.cli.support.Subcommand;
import dev.verbena.cli.support.ThreadPerClientServer;
import dev.verbena.common.LocalAddresses;
import dev.verbena.ipoib.Ipoib;
import dev.verbena.ipoib.IpoibLink;
import dev.verbena.ipoib.IpoibMode;
import dev.verbena.ipoib.IpoibOptions;
import dev.verbena.ipoib.TunInterface;
import java.io.IOException;
import java.net.Inet4Address;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.InterfaceAddress;
import java.net.NetworkInterface;
import java.net.SocketException;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

/** {@code verbena ipoib}. */
@Command(
        name = "ipoib",
        description = {
            "Bring up a network interface whose packets travel over RDMA, until stopped. It needs CAP_NET_ADMIN, and a provider with datagrams.",
            "",
            "  verbena ipoib --provider roce --bind 192.0.2.1 --address 10.0.0.1/24",
            ""
        })
final class IpoibCommand extends Subcommand {
    @Option(
            names = "--address",
            paramLabel = "CIDR",
            required = true,
            split = ",",
            description = "The interface's address, IPv4 or IPv6. May be repeated.")
    private List<String> addresses;

    @Option(
            names = "--peer",
            paramLabel = "ADDR",
            split = ",",
            description =
                    "Another host, by its address on the network beneath, where that carries no multicast. May be repeated.")
    private List<HostAndPort> peers = new ArrayList<>();

    @Option(
            names = "--mode",
            paramLabel = "MODE",
            completionCandidates = Modes.class,
            description = "datagram, or connected for an MTU of 65,520 (default: datagram).")
    private String mode = "datagram";

    @Option(
            names = "--name",
            paramLabel = "NAME",
            description = "The interface's name (default: the first free one of ib0, ib1 and so on).")
    private String name = "ib%d";

    @Option(
            names = "--network",
            paramLabel = "N",
            description = "Which of several separate links to join, from 0 to 63 (default: 0).")
    private int network;

    @Option(
            names = "--gateway",
            paramLabel = "ADDR",
            description = "The neighbour for packets that are routed here to other networks. One for each IP version.")
    private List<HostAndPort> gateways = new ArrayList<>();

    @Option(
            names = "--allow",
            paramLabel = "CIDR",
            split = ",",
            description =
                    "Admit these hosts of the network beneath, besides the peers. With neither, the subnet of --bind is admitted.")
    private List<String> allowed = new ArrayList<>();

    @Mixin
    private MetricsOptions metrics;

    @Mixin
    private LogOptions logOptions;

    @Override
    protected void run() throws IOException {
        isStarting = true;
        try {
            IpoibOptions options = options();
            ProviderInfo provider = verbena.usableProvider();
            if (provider.devices().stream()
                    .noneMatch(device -> device.capabilities().supports(Feature.DATAGRAMS))) {
                throw new IOException("IPoIB needs datagram queue pairs, which provider " + provider.name()
                        + " lacks here; use --provider roce");
            }
            try (ServerLog log = logOptions.start(verbena);
                    var _ = HangupHandler.ignoring();
                    TunInterface tun = TunInterface.create(name)) {
                InetAddress local = localAddress();
                serve(
                        tun,
                        local,
                        allowed.isEmpty() && peers.isEmpty() ? options.allowing(subnetOf(local)) : options,
                        log);
            }
        } catch (IllegalArgumentException e) {
            throw verbena.usageError(String.valueOf(e.getMessage()));
        }
    }

    private IpoibOptions options() throws IOException {
        IpoibOptions options = IpoibOptions.defaults()
                .withNetwork(network)
                .withMode(Stream.of(IpoibMode.values())
                        .filter(known -> known.name().equalsIgnoreCase(mode))
                        .findFirst()
                        .orElseThrow(() -> verbena.usageError("--mode is datagram or connected")));
        for (String address : addresses) {
            options = options.addingAddress(address);
        }
        for (HostAndPort peer : peers) {
            options = options.addingPeer(hostOf(peer));
        }
        for (HostAndPort gateway : gateways) {
            options = options.withGateway(hostOf(gateway));
        }
        return AllowedHosts.addTo(options, IpoibOptions::allowing, allowed, verbena);
    }

    private InetAddress hostOf(HostAndPort address) throws IOException {
        if (address.port().isPresent()) {
            throw verbena.usageError("--peer and --gateway take an address without a port");
        }
        return address.resolve(0, verbena.boundAddress()).getAddress();
    }

    /** Without {@code --bind} it is the one that leads to the peers, or the only one that there is. */
    private InetAddress localAddress() throws IOException {
        InetAddress bound = verbena.boundAddress();
        if (bound != null) {
            return bound;
        }
        if (!peers.isEmpty()) {
            // A list may be the same on all hosts, and the route to this one's own address gives that address.
            return LocalAddresses.sourceFor(new InetSocketAddress(hostOf(peers.getFirst()), 1))
                    .orElseThrow(() -> new IOException("no route leads to the first --peer"));
        }
        List<InetAddress> candidates = ownAddresses()
                .map(InterfaceAddress::getAddress)
                .filter(own -> !own.isLoopbackAddress() && !own.isLinkLocalAddress())
                .toList();
        List<InetAddress> ipv4 =
                candidates.stream().filter(Inet4Address.class::isInstance).toList();
        if ((ipv4.isEmpty() ? candidates : ipv4).size() != 1) {
            throw verbena.usageError("say with --bind which address of this machine carries the link");
        }
        return (ipv4.isEmpty() ? candidates : ipv4).getFirst();
    }

    private static Stream<InterfaceAddress> ownAddresses() throws SocketException {
        return NetworkInterface.networkInterfaces().flatMap(one -> one.getInterfaceAddresses().stream());
    }

    private static String subnetOf(InetAddress local) throws IOException {
        String address = local.getHostAddress().replaceFirst("%.*", "");
        return ownAddresses()
                .filter(own -> own.getAddress().equals(local)
                        || (local.isLoopbackAddress()
                                && own.getAddress().isLoopbackAddress()
                                && own.getAddress().getClass().equals(local.getClass())))
                .findFirst()
                .map(own -> address + '/' + own.getNetworkPrefixLength())
                .orElse(address);
    }

    private void serve(TunInterface tun, InetAddress local, IpoibOptions options, ServerLog log) throws IOException {
        try (Device device = verbena.open(verbena.chosenDevice().withLocalAddress(local));
                Ipoib ipoib = Ipoib.on(device)) {
            IpoibLink link = ipoib.open(options, tun);
            try (var _ = metrics.start(verbena, "ipoib", link::counters, null, device, log::advise)) {
                isStarting = false;
                verbena.output.log(ThreadPerClientServer.LISTENING + Addresses.format(local) + " for " + tun.name()
                        + ": " + String.join(" ", link.addresses()) + ", MTU " + link.mtu());
                ipoib.run();
            }
            Thread.interrupted();
            log.advise(link.counters().entrySet().stream()
                    .filter(count -> count.getValue() > 0 || count.getKey().equals("packets_sent"))
                    .map(String::valueOf)
                    .collect(Collectors.joining(" ", "stopped " + tun.name() + ": ", "")));
        }
    }

    static final class Modes implements Iterable<String> {
        @Override
        public Iterator<String> iterator() {
            return List.of("datagram", "connected").iterator();
        }
    }
}
