package dev.verbena.cli.report;

import dev.verbena.Device;
import dev.verbena.DeviceInfo;
import dev.verbena.DeviceOptions;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.Verbena;
import dev.verbena.cli.support.GlobalOptions;
import java.io.IOException;
import java.net.Inet4Address;
import java.net.Inet6Address;
import java.net.InetAddress;
import java.net.NetworkInterface;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;

/** The device that {@code verbena report} tests, and the addresses of this host that it uses. */
record TestedDevice(DeviceInfo info, InetAddress ipv4, Optional<InetAddress> ipv6) {
    static TestedDevice choose(GlobalOptions verbena) throws IOException {
        InetAddress bound = verbena.boundAddress();
        if (bound != null && !verbena.usableProvider().name().equals("native")) {
            throw verbena.usageError("a software device is tested on loopback, so leave out --bind");
        }
        if (bound instanceof Inet6Address || (bound != null && bound.isAnyLocalAddress())) {
            throw verbena.usageError("--bind takes one of the adapter's IPv4 addresses here");
        }
        DeviceInfo info;
        try (Device device = verbena.openDevice()) {
            info = device.info();
        }
        if (info.port().isEmpty()) {
            InetAddress ipv6 = InetAddress.ofLiteral("::1");
            return new TestedDevice(
                    info,
                    InetAddress.ofLiteral("127.0.0.1"),
                    NetworkInterface.getByInetAddress(ipv6) == null ? Optional.empty() : Optional.of(ipv6));
        }
        if (bound != null) {
            return new TestedDevice(info, bound, Optional.empty());
        }
        Optional<InetAddress> ipv4 = addressOf(info, Inet4Address.class);
        if (ipv4.isEmpty()) {
            throw new IOException(info.name() + " has no IPv4 address, which the tests need; give its network interface"
                    + " one (on InfiniBand, the IPoIB interface), or choose another with --device");
        }
        return new TestedDevice(info, ipv4.get(), addressOf(info, Inet6Address.class));
    }

    boolean isAdapter() {
        return info.port().isPresent();
    }

    /** A port's GIDs are its IP addresses only on RoCE, so this asks the provider about each address of the host. */
    private static Optional<InetAddress> addressOf(DeviceInfo device, Class<? extends InetAddress> family)
            throws IOException {
        List<InetAddress> candidates = NetworkInterface.networkInterfaces()
                .flatMap(NetworkInterface::inetAddresses)
                .filter(family::isInstance)
                .filter(address -> !address.isLoopbackAddress())
                .filter(address -> address instanceof Inet4Address || !address.isLinkLocalAddress())
                .sorted(Comparator.comparing(InetAddress::isLinkLocalAddress))
                .toList();
        DeviceOptions options = DeviceOptions.of(device.provider()).withDevice(device.name());
        for (InetAddress candidate : candidates) {
            try (Device _ = Verbena.open(options.withLocalAddress(candidate))) {
                return Optional.of(candidate);
            } catch (RdmaException e) {
                if (e.reason() != Reason.ADDRESS_UNAVAILABLE) {
                    throw e;
                }
            }
        }
        return Optional.empty();
    }
}
